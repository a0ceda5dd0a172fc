package(default_visibility = [
    "//hostif/process:__subpackages__",
    "//tests/fuzz:__pkg__",
    "//tests/hostif/process:__subpackages__",
])

cc_library(
    name = "mlx5",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/driver",
        "//hostif/process/kernel",
        "//hostif/process/verbs",
        "//model/roce",
        "//model/roce:layout",
    ],
)
