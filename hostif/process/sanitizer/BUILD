package(default_visibility = ["//:host_users"])

cc_library(
    name = "protocol",
    hdrs = ["protocol.h"],
    visibility = ["//hostif/process:__subpackages__"],
)

cc_library(
    name = "sanitizer",
    srcs = glob(["*.cc"]),
    hdrs = [
        "held_data.h",
        "reports.h",
        "sanitizer.h",
    ],
    deps = [
        ":protocol",
        "//hostif/os:pruner",
        "//hostif/process:finding_kinds",
        "//hostif/process/memory",
        "//hostif/process/stacks",
        "//hostif/process/syscalls",
        "//hostif/process/uverbs",
    ],
)
