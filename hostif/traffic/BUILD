load("//tools/bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//:host_users"])

exports_files(["flows/flow.h", "flows/host_costs.h"])

cc_proto(
    name = "chakra",
    src = "formats/chakra.proto",
)

DESCRIPTIONS = ["flows/collectives.cc", "flows/flow*.cc", "flows/patterns.cc", "flows/trace.cc"]

# What is to run, and the files that describe it: no device.
cc_library(
    name = "flows",
    srcs = glob(DESCRIPTIONS + ["formats/*.cc"]),
    hdrs = glob(["flows/flow*.h", "formats/*.h"]) + [
        "flows/collectives.h",
        "flows/finding_kinds.h",
        "flows/host_costs.h",
        "flows/patterns.h",
        "flows/trace.h",
    ],
    # Off the data path, so compiled for a short build.
    copts = ["-O1"],
    deps = [
        ":chakra",
        "//model/core",
        "//tools/bazel/system:absl_strings",
    ],
)

cc_library(
    name = "traffic",
    srcs = glob(["flows/*.cc"], exclude = DESCRIPTIONS),
    hdrs = glob(["flows/*.h"]),
    deps = [
        ":flows",
        "//hostif/drivers/common",
        "//model/nic",
        "//tools/bazel/system:absl_containers",
    ],
)
