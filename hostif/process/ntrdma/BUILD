package(default_visibility = [
    "//hostif/process:__subpackages__",
    "//tests/fuzz:__pkg__",
    "//tests/hostif/process:__subpackages__",
])

cc_library(
    name = "ntrdma",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/driver/ntrdma",
        "//hostif/process/kernel",
        "//hostif/process/verbs",
        "//model/nic",
        "//model/ntb",
    ],
)
