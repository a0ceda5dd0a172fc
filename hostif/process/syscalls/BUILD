package(default_visibility = ["//:host_users"])

cc_library(
    name = "procfs",
    srcs = ["procfs.cc"],
    hdrs = ["procfs.h"],
    deps = [
        "//hostif/os:posix",
        "//hostif/process:protocol",
    ],
)

# One system call of a program.
cc_library(
    name = "syscall",
    srcs = [
        "causes.cc",
        "syscall.cc",
    ],
    hdrs = [
        "bytes.h",
        "causes.h",
        "result.h",
        "syscall.h",
        "wakeup.h",
    ],
    deps = [
        ":procfs",
        "//hostif/os:posix",
        "//hostif/process:protocol",
        "//model/core",
    ],
)

cc_library(
    name = "syscalls",
    srcs = [
        "event_pipe.cc",
        "files.cc",
        "network.cc",
        "obstacles.cc",
        "privileges.cc",
        "refusals.cc",
        "sysctls.cc",
    ],
    hdrs = [
        "event_pipe.h",
        "files.h",
        "kernel.h",
        "network.h",
        "obstacles.h",
        "privileges.h",
        "refusals.h",
        "sysctls.h",
    ],
    deps = [
        ":procfs",
        ":syscall",
        "//hostif/os",
        "//hostif/os:events",
        "//hostif/process:finding_kinds",
        "//hostif/process/memory",
        "//hostif/process/stacks",
        "//model/core",
        "//model/net",
    ],
)
