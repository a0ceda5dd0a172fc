cc_test(
    name = "candidates_test",
    srcs = ["candidates_test.cc"],
    deps = [
        "//scenarios/explore",
        "//tools/bazel/system:gtest",
    ],
)

cc_test(
    name = "driver_test",
    srcs = ["driver_test.cc"],
    deps = [
        "//scenarios/explore",
        "//tools/bazel/system:gtest",
    ],
)

# A program for `weft explore` to find bugs in, and its mended twin.
[
    cc_binary(
        name = name,
        srcs = ["transfer.cc"],
        linkopts = ["-libverbs"],
        local_defines = ["CAREFUL=" + careful],
    )
    for name, careful in [
        ("careless_transfer", "false"),
        ("careful_transfer", "true"),
    ]
]
