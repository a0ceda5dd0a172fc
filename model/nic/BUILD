package(default_visibility = ["//:adapter_users"])

# What the RoCE NIC and the EFA have in common.
cc_library(
    name = "nic",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//model/core",
        "//model/net",
        "//model/pci",
    ],
)
