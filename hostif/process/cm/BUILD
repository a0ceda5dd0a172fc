package(default_visibility = [
    "//hostif/process:__subpackages__",
    "//tests/fuzz:__pkg__",
    "//tests/hostif/process:__subpackages__",
])

cc_library(
    name = "cm",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/process:finding_kinds",
        "//hostif/process/kernel",
        "//hostif/process/verbs",
        "//model/core",
    ],
)
