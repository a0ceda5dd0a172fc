package(default_visibility = ["//:above_hosts"])

cc_library(
    name = "sweep",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//scenarios/plan",
        "//scenarios/ranks",
        "//scenarios/report",
        "//scenarios/run:console",
    ],
)
