package(default_visibility = ["//:host_users"])

cc_library(
    name = "transport",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/os:pruner",
        "//hostif/process/ip",
        "//model/core",
        "//model/net",
    ],
)
