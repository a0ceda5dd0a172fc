load("//tools/bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//:above_hosts"])

cc_proto(
    name = "fault_proto",
    src = "fault.proto",
)

cc_library(
    name = "faults",
    srcs = [
        "compile.cc",
        "effects.cc",
        "effects.h",
        "injector.cc",
        "places.h",
        "running_fault.cc",
        "running_fault.h",
    ],
    hdrs = [
        "compile.h",
        "injector.h",
        "script.h",
    ],
    deps = [
        ":fault_proto",
        "//fabric",
        "//model/efa",
        "//model/nic",
        "//model/ntb",
        "//model/roce",
        "//scenarios/input:reader",
    ],
)
