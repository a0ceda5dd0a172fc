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
    runs = 3000,
    deps = [":drivers"],
)

fuzzer(
    name = "efa",
    runs = 3000,
    deps = [":drivers"],
)

fuzzer(
    name = "ntb",
    runs = 3000,
    deps = [
        ":bus",
        "//fabric",
        "//model/ntb",
    ],
)

fuzzer(
    name = "frames",
    runs = 3000,
    deps = [
        ":drivers",
        "//fabric",
        "//model/ethernet",
    ],
)

fuzzer(
    name = "vfio_user",
    runs = 3000,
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
    runs = 2000,
    deps = [":kernels"],
)

fuzzer(
    name = "rdma_cm",
    runs = 2000,
    deps = [
        ":kernels",
        "//hostif/process/discovery",
    ],
)

fuzzer(
    name = "scenario",
    srcs = ["scenario_mutator.cc"],
    linkopts = ["-Wl,--wrap=fopen,--wrap=access"],
    runs = 2000,
    deps = [
        ":bus",
        "//scenarios/library",
        "//scenarios/run:world",
    ],
)
