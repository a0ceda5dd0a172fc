cc_test(
    name = "agent_test",
    srcs = ["agent_test.cc"],
    data = ["//hostif/guest/agent"],
    deps = [
        "//hostif/guest:agent_link",
        "//hostif/os:files",
        "//tests/hostif/os:waiting",
        "//tools/bazel/system:gtest",
    ],
)

cc_test(
    name = "kernel_log_test",
    size = "small",
    srcs = ["kernel_log_test.cc"],
    deps = [
        "//hostif/guest:kernel_log",
        "//tools/bazel/system:gtest",
    ],
)

cc_test(
    name = "memory_watch_test",
    size = "small",
    srcs = ["memory_watch_test.cc"],
    deps = [
        "//hostif/guest:memory_watch",
        "//tools/bazel/system:gtest",
    ],
)

# It looks up a function of its own.
cc_test(
    name = "kernel_symbols_test",
    size = "small",
    srcs = ["kernel_symbols_test.cc"],
    copts = ["-g"],
    linkopts = ["-no-pie"],
    deps = [
        "//hostif/guest",
        "//tools/bazel/system:gtest",
    ],
)
