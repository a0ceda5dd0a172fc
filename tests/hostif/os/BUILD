cc_library(
    name = "waiting",
    testonly = True,
    hdrs = ["waiting.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//hostif/os:events"],
)

cc_test(
    name = "machine_test",
    srcs = ["machine_test.cc"],
    deps = [
        ":waiting",
        "//hostif/os:files",
        "//tools/bazel/system:gtest",
    ],
)

cc_test(
    name = "pruner_test",
    srcs = ["pruner_test.cc"],
    deps = [
        "//hostif/os:pruner",
        "//tools/bazel/system:gtest",
    ],
)
