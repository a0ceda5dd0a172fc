package(default_visibility = ["//:host_users"])

cc_library(
    name = "filter",
    srcs = ["filter.cc"],
    hdrs = ["filter.h"],
    deps = [
        "//hostif/os:posix",
        "//hostif/process:protocol",
    ],
)

cc_library(
    name = "host_paths",
    srcs = ["host_paths.cc"],
    hdrs = ["host_paths.h"],
)

cc_library(
    name = "watched_memory",
    srcs = ["watched_memory.cc"],
    hdrs = ["watched_memory.h"],
    deps = ["//hostif/os:pruner"],
)

cc_binary(
    name = "supervisor",
    srcs = [
        "blocked_calls.cc",
        "blocked_calls.h",
        "children.cc",
        "children.h",
        "clock_calls.cc",
        "device_calls.cc",
        "directory_calls.cc",
        "file_calls.cc",
        "interface_calls.cc",
        "main.cc",
        "memory_calls.cc",
        "process_calls.cc",
        "replacement.cc",
        "replacement.h",
        "simulator.cc",
        "simulator.h",
        "socket_calls.cc",
        "supervisor.cc",
        "supervisor.h",
        "trap.cc",
        "trap.h",
    ],
    deps = [
        ":filter",
        ":host_paths",
        ":watched_memory",
        "//hostif/os:posix",
        "//hostif/process:protocol",
        "//hostif/process/scheduler:shared_clock_page",
        "//hostif/process/syscalls:procfs",
    ],
)
