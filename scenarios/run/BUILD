package(default_visibility = ["//:above_hosts"])

cc_library(
    name = "clock",
    srcs = ["clock.cc"],
    hdrs = ["clock.h"],
    deps = [
        "//hostif/machine:events",
        "//model/core",
    ],
)

cc_library(
    name = "console",
    srcs = ["console.cc"],
    hdrs = ["console.h"],
    deps = [
        "//model/core",
        "//scenarios/control",
        "//scenarios/input:words",
    ],
)

cc_library(
    name = "verdict",
    srcs = ["verdict.cc"],
    hdrs = ["verdict.h"],
    deps = ["//scenarios/plan"],
)

cc_library(
    name = "world",
    srcs = [
        "cloud.cc",
        "world.cc",
    ],
    hdrs = [
        "cloud.h",
        "world.h",
    ],
    deps = [
        "//fabric",
        "//hostif/simulated",
        "//model/ethernet",
        "//scenarios/faults",
        "//scenarios/plan",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "activity.cc",
        "activity.h",
        "desk.cc",
        "desk.h",
        "doors.cc",
        "doors.h",
        "machines.cc",
        "machines.h",
        "programs.cc",
        "programs.h",
        "relay.cc",
        "relay.h",
        "run.cc",
        "session.cc",
        "session.h",
        "site.h",
        "stall.cc",
        "stall.h",
        "virtual_clock.cc",
        "virtual_clock.h",
        "waits.cc",
        "waits.h",
    ],
    hdrs = ["run.h"],
    data = ["//scenarios/library/mistakes:weft-mistake"],
    deps = [
        ":clock",
        ":console",
        ":verdict",
        ":world",
        "//fabric",
        "//hostif/ethernet",
        
"//hostif/guest",
        "//hostif/machine:events",
        "//hostif/machine:files",
        "//hostif/process",
        "//hostif/process/clock",
        "//hostif/simulated",
        "//hostif/vfio_user",
        "//model/efa",

        "//model/ethernet",
        "//model/nic",
        "//model/ntb",
        "//model/roce",
        "//scenarios/control",
        "//scenarios/faults",
        "//scenarios/plan",
        "//scenarios/record",
        "//scenarios/report",
    ],
)
