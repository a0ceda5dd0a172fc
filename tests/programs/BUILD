# Programs that the end-to-end tests run on hosts. They know nothing of Weft.

cc_library(
    name = "rig",
    testonly = True,
    srcs = ["rig.cc"],
    hdrs = ["rig.h"],
    linkopts = [
        "-libverbs",
        "-lrdmacm",
        "-pthread",
    ],
)

cc_binary(
    name = "corners",
    testonly = True,
    srcs = glob(["corners*"]),
    deps = [":rig"],
)

cc_binary(
    name = "direct",
    testonly = True,
    srcs = glob(["direct*"]),
    linkopts = ["-lmlx5"],
    deps = [":rig"],
)

cc_binary(
    name = "lives",
    testonly = True,
    srcs = ["lives.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "sharing",
    testonly = True,
    srcs = ["sharing.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "pinning",
    testonly = True,
    srcs = ["pinning.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "endings",
    testonly = True,
    srcs = ["endings.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "signals",
    testonly = True,
    srcs = ["signals.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "unlinked",
    testonly = True,
    srcs = ["unlinked.cc"],
    linkopts = ["-static"],
)

cc_binary(
    name = "ordering",
    testonly = True,
    srcs = ["ordering.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "garbage",
    testonly = True,
    srcs = ["garbage.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "clocks",
    testonly = True,
    srcs = ["clocks.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "races",
    testonly = True,
    srcs = ["races.cc"],
    copts = ["-g"],
    deps = [":rig"],
)

cc_binary(
    name = "threads",
    testonly = True,
    srcs = ["threads.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "churn",
    testonly = True,
    srcs = ["churn.cc"],
    deps = [":rig"],
)

cc_binary(
    name = "srd",
    testonly = True,
    srcs = ["srd.cc"],
    linkopts = [
        "-libverbs",
        "-lefa",
    ],
)

cc_binary(
    name = "gloo_all_reduce",
    testonly = True,
    srcs = ["gloo_all_reduce.cc"],
    linkopts = [
        "-lgloo",
        "-libverbs",
        "-pthread",
    ],
)

cc_binary(
    name = "every_byte",
    testonly = True,
    srcs = ["every_byte.cc"],
    linkopts = ["-libverbs"],
)

cc_binary(
    name = "planted",
    testonly = True,
    srcs = glob(["planted*"]),
    copts = ["-g"],
    linkopts = [
        "-libverbs",
        "-lefa",
    ],
)
