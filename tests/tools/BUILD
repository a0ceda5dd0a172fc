cc_test(
    name = "libweft_test",
    size = "small",
    srcs = ["libweft_test.cc"],
    deps = [
        "//tools/bazel/system:gtest",
        "//tools/libweft:api",
    ],
)
