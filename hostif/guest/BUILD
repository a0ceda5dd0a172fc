package(default_visibility = ["//:host_users"])

cc_library(
    name = "agent_protocol",
    srcs = ["agent_protocol.cc"],
    hdrs = ["agent_protocol.h"],
    deps = ["//hostif/machine:posix"],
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
        "//hostif/machine",
        "//hostif/machine:events",
    ],
)

cc_library(
    name = "kernel_log",
    srcs = ["kernel_log.cc"],
    hdrs = ["kernel_log.h"],
)

cc_library(
    name = "slots",
    hdrs = ["slots.h"],
    deps = ["//tools/bazel/system:fmt"],
)

cc_library(
    name = "guest",
    srcs = [
        "guest.cc",
        "image.cc",
        "initramfs.cc",
        "initramfs.h",
        "own_code.cc",
        "qemu.cc",
        "qemu.h",
        "standstill.cc",
    ],
    hdrs = [
        "guest.h",
        "image.h",
        "own_code.h",
        "standstill.h",
    ],
    data = [
        "init.sh",
        "own_kernel.sh",
        "prepare.sh",
        "//hostif/guest/agent",
    ],
    deps = [
        ":agent_link",
        ":kernel_log",
        ":slots",
        "//hostif/ethernet",
        "//hostif/machine",
        "//hostif/machine:events",
        "//hostif/machine:files",
        "//hostif/vfio_user",
        "//model/nic",
        "//tools/bazel/system:absl_status",
        "//tools/bazel/system:fmt",
    ],
)
