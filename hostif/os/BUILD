package(default_visibility = ["//:host_users"])

# The interface and its settings: headers only.
cc_library(
    name = "os",
    hdrs = [
        "machine.h",
        "settings.h",
    ],
    deps = ["//model/net:frame"],
)

cc_library(
    name = "socket_message",
    hdrs = ["socket_message.h"],
)

# Needs nothing but the C and C++ libraries, so the guest's agent can use it too.
cc_library(
    name = "posix",
    srcs = [
        "bounded_write.cc",
        "machine.h",
        "shortage.cc",
        "spawn.cc",
    ],
    hdrs = [
        "bounded_write.h",
        "descriptor.h",
        "directory.h",
        "shortage.h",
        "spawn.h",
        "unix_socket.h",
    ],
    deps = [":socket_message"],
)

cc_library(
    name = "pruner",
    hdrs = ["pruner.h"],
)

cc_library(
    name = "line_vector",
    hdrs = ["line_vector.h"],
    deps = ["//model/pci:host"],
)

cc_library(
    name = "events",
    srcs = [
        "child_process.cc",
        "events.cc",
        "output_pipe.cc",
    ],
    hdrs = [
        "child_process.h",
        "events.h",
        "output_pipe.h",
    ],
    deps = [
        ":posix",
        "//tools/bazel/system:asio",
    ],
)

cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = [
        "files.h",
        "room.h",
    ],
    deps = [
        ":posix",
        "//model/core:data",
    ],
)
