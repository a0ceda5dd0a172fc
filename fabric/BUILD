package(default_visibility = ["//:fabric_users"])

# Descriptions of networks, and what follows from them without running.
cc_library(
    name = "topology",
    srcs = glob(["topology/*.cc", "partition/*.cc"]),
    hdrs = ["causes.h"] + glob(["topology/*.h", "partition/*.h"]),
    deps = [
        "//model/core",
        "//model/net:frame",
    ],
)

cc_library(
    name = "fabric",
    srcs = glob(["**/*.cc", "*/*.h"], exclude = ["topology/*", "partition/*", "capture/cable_record.h", "link/ntb_cable.h"]),
    hdrs = [
        "capture/cable_record.h",
        "events.h",
        "link/ntb_cable.h",
        "network.h",
    ],
    deps = [
        ":topology",
        "//model/net",
        "//model/pci",
    ],
)
