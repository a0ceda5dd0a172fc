package(default_visibility = ["//:host_users"])

# The interface and its settings: headers only.
cc_library(
    name = "machine",
    hdrs = [
        "machine.h",
        "settings.h",
    ],
    deps = ["//model/net:frame"],
)

# Needs nothing but the C and C++ libraries, so the guest's agent can use it too.
cc_library(
    name = "posix",
    srcs = [
        "machine.h",
        "spawn.cc",
    ],
    hdrs = [
        "descriptor.h",
        "spawn.h",
    ],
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
        "//tools/bazel/system:absl_status",
    ],
)
