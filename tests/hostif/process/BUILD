cc_test(
    name = "process_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//hostif/process/memory",
        "//hostif/process/scheduler:loops",
        "//hostif/process/supervisor:filter",
        "//hostif/process/supervisor:host_paths",
        "//hostif/process/supervisor:watched_memory",
        "//hostif/process/syscalls",
        "//hostif/process/sysfs",
        "//hostif/process/uverbs",
        "//tools/bazel/system:gtest",
    ],
)
