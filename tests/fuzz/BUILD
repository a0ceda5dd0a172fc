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
    name = "step_mutator",
    srcs = ["step_mutator.cc"],
    tags = ["manual"],
    deps = [":input"],
    alwayslink = True,
)

cc_library(
    name = "bus",
    srcs = ["bus.cc"],
    hdrs = ["bus.h"],
    tags = ["manual"],
    deps = [
        ":input",
        "//model/pci",
        "//scenarios/diagnosis",
    ],
)

cc_library(
    name = "scratch",
    hdrs = ["scratch.h"],
    tags = ["manual"],
    deps = ["//hostif/os:files"],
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
        "roce_command.h",
        "roce_driver.h",
    ],
    tags = ["manual"],
    deps = [
        ":bus",
        "//hostif/drivers/efa",
        "//hostif/drivers/mlx5",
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
        "//model/devices/ntb",
    ],
)

fuzzer(
    name = "frames",
    deps = [
        ":drivers",
        "//fabric",
        "//model/devices/ethernet",
    ],
)

fuzzer(
    name = "vfio_user",
    deps = [
        ":bus",
        ":scratch",
        "//hostif/vfio_user",
        "//model/devices/mlx5",
        "//model/devices/ntb",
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
        "//hostif/drivers/efa:uverbs",
        "//hostif/drivers/mlx5:uverbs",
        "//hostif/drivers/ntrdma:uverbs",
        "//hostif/process/ip",
        "//hostif/process/rdma_cm",
        "//tests/support",
    ],
)

fuzzer(
    name = "uverbs",
    srcs = [
        "devx.cc",
        "devx.h",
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
    srcs = [
        "questions.cc",
        "questions.h",
    ],
    deps = [
        ":kernels",
        "//hostif/process/netlink",
    ],
)

fuzzer(
    name = "sockets",
    deps = [
        ":kernels",
        "//hostif/process/sockets",
    ],
)

fuzzer(
    name = "scenario",
    srcs = ["scenario_mutator.cc"],
    linkopts = [
        "-Wl,--wrap=fopen,--wrap=access",
        "-Wl,--wrap=_ZN4weft7traffic6ExpandERKNS0_10CollectiveEm",
        "-Wl,--wrap=_ZN4weft7traffic9FlowStore3AddERKNS0_4FlowE",
    ],
    takes_steps = False,
    deps = [
        ":bus",
        "//hostif/traffic:flows",
        "//scenarios/devices:all",
        "//scenarios/library",
        "//scenarios/run:world",
    ],
)

fuzzer(
    name = "research_files",
    deps = ["//tests/scenarios/research:samples"],
)
