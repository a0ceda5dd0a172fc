package(default_visibility = ["//:host_users"])

cc_library(
    name = "agent_protocol",
    srcs = ["agent_protocol.cc"],
    hdrs = ["agent_protocol.h"],
    deps = ["//hostif/os:posix"],
)

cc_library(
    name = "agent_link",
    srcs = [
        "agent_link.cc",
        "remote_program.cc",
    ],
    hdrs = [
        "agent_link.h",
        "remote_program.h",
    ],
    deps = [
        ":agent_protocol",
        "//hostif/os",
        "//hostif/os:events",
    ],
)

cc_library(
    name = "kernel_log",
    srcs = ["kernel_log.cc"],
    hdrs = ["kernel_log.h"],
)

cc_library(
    name = "memory_watch",
    srcs = ["memory_watch.cc"],
    hdrs = ["memory_watch.h"],
    deps = [":kernel_log"],
)

cc_library(
    name = "slots",
    hdrs = ["slots.h"],
    deps = [
        "//model/pci:host",
        "//tools/bazel/system:fmt",
    ],
)

IN_OTHER_TARGETS = ["agent_*", "kernel_log.*", "memory_watch.*", "remote_program.*", "slots.h"]

cc_library(
    name = "guest",
    srcs = glob(["*.cc"], exclude = IN_OTHER_TARGETS),
    hdrs = glob(["*.h"], exclude = IN_OTHER_TARGETS),
    data = glob(["*.sh"]) + [
        "debug.config",
        "gdb_symbols.py",
        "//hostif/guest/agent",
    ],
    deps = [
        ":agent_link",
        ":kernel_log",
        ":memory_watch",
        ":slots",
        "//hostif/drivers/common",
        "//hostif/os",
        "//hostif/os:events",
        "//hostif/os:files",
        "//hostif/process/stacks",
        "//hostif/tap",
        "//hostif/vfio_user",
        "//model/core:data",
        "//model/nic",
        "//tools/bazel/system:elfutils",
        "//tools/bazel/system:fmt",
    ],
)
