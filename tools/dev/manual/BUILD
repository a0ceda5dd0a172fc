# `bazel run //tools/dev/manual` brings the generated tables of docs/ up to date.
cc_binary(
    name = "manual",
    srcs = [
        "fields.cc",
        "fields.h",
        "main.cc",
        "schema.cc",
        "schema.h",
    ],
    data = [
        "//scenarios/schema:report.descriptors",
        "//scenarios/schema:scenario.descriptors",
    ],
    deps = [
        "//hostif/os:files",
        "//scenarios/devices:all",
        "//scenarios/plan",
        "//scenarios/schema:scenario",
    ],
)
