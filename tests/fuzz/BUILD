# These need --config=fuzz, so only tools/fuzz and tools/test --full build them.
load(":fuzzer.bzl", "fuzzer")

package(default_testonly = True)

cc_library(
    name = "input",
    srcs = ["input.cc"],
    hdrs = ["input.h"],
    tags = ["manual"],
    deps = ["//model/core"],
)

cc_library(
    name = "bus",
    srcs = ["bus.cc"],
    hdrs = ["bus.h"],
    tags = ["manual"],
    deps = [
        ":input",
        "//model/pci",
    ],
)

cc_library(
    name = "scratch",
    hdrs = ["scratch.h"],
    tags = ["manual"],
    deps = ["//hostif/machine:files"],
)

cc_library(
    name = "drivers",
    srcs = [
        "adapter_driver.cc",
        "efa_driver.cc",
        "packets.cc",
        "roce_commands.cc",
        "roce_work.cc",
    ],
    hdrs = [
        "adapter_driver.h",
        "efa_driver.h",
        "packets.h",
        "roce_driver.h",
    ],
    tags = ["manual"],
    deps = [
        ":bus",
        "//hostif/driver",
    ],
)

fuzzer(
    name = "roce",
    deps = [":drivers"],
)

fuzzer(
    name = "efa",
    deps = [":drivers"],
)

fuzzer(
    name = "ntb",
    deps = [
        ":bus",
        "//fabric",
        "//model/ntb",
    ],
)

fuzzer(
    name = "frames",
    deps = [
        ":drivers",
        "//fabric",
        "//model/ethernet",
    ],
)

fuzzer(
    name = "vfio_user",
    deps = [
        ":bus",
        ":scratch",
        "//hostif/vfio_user",
        "//model/ntb",
        "//model/roce",
        "//tests/hostif/vfio_user:client",
    ],
)

cc_library(
    name = "kernels",
    srcs = [
        "kernels.cc",
        "program.cc",
    ],
    hdrs = [
        "kernels.h",
        "program.h",
    ],
    tags = ["manual"],
    deps = [
        ":drivers",
        ":scratch",
        "//fabric",
        "//hostif/process/cm",
        "//hostif/process/efa",
        "//hostif/process/mlx5",
        "//hostif/process/ntrdma",
    ],
)

fuzzer(
    name = "uverbs",
    srcs = [
        "library.cc",
        "library.h",
        "providers.cc",
        "verbs_context.cc",
        "verbs_context.h",
    ],
    deps = [":kernels"],
)

fuzzer(
    name = "rdma_cm",
    deps = [
        ":kernels",
        "//hostif/process/discovery",
    ],
)

fuzzer(
    name = "scenario",
    srcs = ["scenario_mutator.cc"],
    linkopts = ["-Wl,--wrap=fopen,--wrap=access"],
    deps = [
        ":bus",
        "//scenarios/library",
        "//scenarios/run:world",
    ],
)
