package(default_visibility = ["//:above_hosts"])

# The processes that share a run, an exploration or a sweep.
cc_library(
    name = "ranks",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/os:posix",
        "//model/core",
    ],
)
