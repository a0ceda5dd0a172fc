package(default_visibility = [
    "//hostif/process:__subpackages__",
    "//scenarios:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "shared_clock_page",
    hdrs = ["shared_clock_page.h"],
    deps = ["//hostif/process:protocol"],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = ["//:host_users"],
)

cc_library(
    name = "loops",
    srcs = [
        "counters.cc",
        "loops.cc",
    ],
    hdrs = [
        "counters.h",
        "loops.h",
    ],
    deps = [":shared_clock_page"],
)

cc_library(
    name = "scheduler",
    srcs = [
        "debugger.cc",
        "debugger.h",
        "delays.cc",
        "event_log.cc",
        "lives.cc",
        "requests.cc",
        "scheduler.cc",
        "threads.cc",
        "timers.cc",
        "traces.cc",
        "turn.cc",
        "unrepeatable.cc",
        "unrepeatable.h",
        "waits.cc",
    ],
    hdrs = [
        "delays.h",
        "event_log.h",
        "scheduler.h",
        "threads.h",
        "timers.h",
    ],
    deps = [
        ":loops",
        ":options",
        ":shared_clock_page",
        "//hostif/os",
        "//hostif/process:finding_kinds",
        "//hostif/process/memory",
        "//hostif/process/stacks",
        "//hostif/process/syscalls",
        "//hostif/process/syscalls:procfs",
        "//hostif/traffic:flows",
        "//model/core",
    ],
)

exports_files(["gdb_setup.py"])
