package(default_visibility = ["//:host_users"])

cc_library(
    name = "sysfs",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/process/ip",
        "//hostif/process/scheduler:shared_clock_page",
        "//hostif/process/syscalls",
        "//hostif/process/uverbs",
        "//model/net",
        "//model/pci",
    ],
)
