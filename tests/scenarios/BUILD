cc_test(
    name = "scenarios_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//scenarios/clock",
        "//scenarios/control",
        "//scenarios/devices:all",
        "//scenarios/plan",
        "//scenarios/record",
        "//scenarios/report",
        "//scenarios/run:verdict",
        "//scenarios/run:world",
        "//tools/bazel/system:gtest",
    ],
)
