package(default_visibility = ["//:host_users"])

cc_library(
    name = "finding_kinds",
    hdrs = ["finding_kinds.h"],
    deps = ["//model/core"],
)

cc_library(
    name = "driver_probe",
    hdrs = ["driver_probe.h"],
)

cc_library(
    name = "protocol",
    hdrs = ["protocol.h"],
    deps = ["//hostif/os:socket_message"],
)

cc_library(
    name = "process",
    srcs = [
        "hang_inspector.cc",
        "hang_inspector.h",
        "host.cc",
        "host.h",
        "host_calls.cc",
        "host_diagnosis.cc",
        "hosts.cc",
        "object_stacks.cc",
        "object_stacks.h",
        "process_tree.cc",
        "process_tree.h",
        "programs.cc",
        "programs.h",
        "requirements.cc",
    ],
    hdrs = [
        "hang.h",
        "hosts.h",
        "requirements.h",
    ],
    data = [
        "//hostif/process/scheduler:gdb_setup.py",
        "//hostif/process/sanitizer/preload:libweft-sanitizer.so",
        "//hostif/process/scheduler/preload:libweft-clock.so",
        "//hostif/process/supervisor",
        "//hostif/process/preload:libweft-preload.so",
    ],
    deps = [
        ":driver_probe",
        ":finding_kinds",
        ":protocol",
        "//hostif/drivers/common",
        "//hostif/os",
        "//hostif/os:events",
        "//hostif/os:files",
        "//hostif/process/ip",
        "//hostif/process/netlink",
        "//hostif/process/rdma_cm",
        "//hostif/process/sanitizer",
        "//hostif/process/scheduler",
        "//hostif/process/scheduler:options",
        "//hostif/process/sockets",
        "//hostif/process/stacks",
        "//hostif/process/supervisor:filter",
        "//hostif/process/syscalls",
        "//hostif/process/syscalls:procfs",
        "//hostif/process/sysfs",
        "//hostif/process/uverbs",
        "//hostif/traffic:flows",
        "//model/core",
        "//model/nic",
    ],
)
