package(default_visibility = ["//:host_users"])

cc_library(
    name = "stacks",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/os:posix",
        "//hostif/os:pruner",
        "//hostif/process/syscalls:procfs",
        "//model/core",
        "//tools/bazel/system:absl_strings",
        "//tools/bazel/system:elfutils",
    ],
)
