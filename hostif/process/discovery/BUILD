package(default_visibility = [
    "//hostif/process:__subpackages__",
    "//tests/fuzz:__pkg__",
    "//tests/hostif/process:__subpackages__",
])

cc_library(
    name = "discovery",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/machine:events",
        "//hostif/process/cm",
        "//hostif/process/kernel",
        "//hostif/process/kernel:procfs",
        "//hostif/process/verbs",
        "//model/net",
    ],
)
