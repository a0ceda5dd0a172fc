# For tools/soak. It knows nothing of Weft.
cc_binary(
    name = "checker",
    srcs = ["checker.cc"],
    linkopts = [
        "-libverbs",
        "-lefa",
    ],
)
