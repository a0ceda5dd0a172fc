cc_test(
    name = "scenarios_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//scenarios/control",
        "//scenarios/plan",
        "//scenarios/record",
        "//scenarios/report",
        "//scenarios/run:clock",
        "//scenarios/run:verdict",
        "//tools/bazel/system:gtest",
    ],
)
