package(default_visibility = ["//:foundation_users"])

exports_files(["link.h"])

# What a host implements, and what a function says about itself: no SystemC.
cc_library(
    name = "host",
    hdrs = [
        "cache_line.h",
        "description.h",
        "host.h",
    ],
    deps = ["//model/core:data"],
)

cc_library(
    name = "pci",
    srcs = [
        "advanced_errors.cc",
        "config_space.cc",
        "dma.cc",
        "function.cc",
        "link.cc",
        "log.cc",
        "module.cc",
        "slot.cc",
    ],
    hdrs = [
        "advanced_errors.h",
        "cable.h",
        "causes.h",
        "config_space.h",
        "dma.h",
        "function.h",
        "link.h",
        "log.h",
        "module.h",
        "msix.h",
        "register_file.h",
        "slot.h",
    ],
    deps = [
        ":host",
        "//model/core",
    ],
)
