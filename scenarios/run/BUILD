package(default_visibility = ["//:above_hosts"])

cc_library(
    name = "console",
    srcs = [
        "console.cc",
        "output_queue.cc",
        "standard_streams.cc",
    ],
    hdrs = [
        "console.h",
        "output_queue.h",
        "standard_streams.h",
    ],
    deps = [
        "//hostif/os:events",
        "//model/core",
        "//scenarios/control",
        "//scenarios/parse:words",
        "//scenarios/report:outcome",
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
        "division.cc",
        "ideal_times.cc",
        "world.cc",
    ],
    hdrs = [
        "division.h",
        "ideal_times.h",
        "world.h",
    ],
    deps = [
        "//scenarios/diagnosis",
        "//scenarios/faults",
        "//scenarios/plan",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "activity.cc",
        "activity.h",
        "attach_sockets.cc",
        "attach_sockets.h",
        "control_server.cc",
        "control_server.h",
        "host_faults.cc",
        "host_faults.h",
        "machines.cc",
        "machines.h",
        "output.cc",
        "output.h",
        "programs.cc",
        "programs.h",
        "progress.cc",
        "progress.h",
        "rdma_use.cc",
        "rdma_use.h",
        "relay.cc",
        "relay.h",
        "resources.h",
        "run.cc",
        "session.cc",
        "session.h",
        "slow_qps.cc",
        "slow_qps.h",
        "stall.cc",
        "stall.h",
        "waits.cc",
        "waits.h",
    ],
    hdrs = ["run.h"],
    data = ["//scenarios/library/mistakes:weft-mistake"],
    deps = [
        ":console",
        ":verdict",
        ":world",
        "//fabric",
        "//hostif/guest",
        "//hostif/os:events",
        "//hostif/os:files",
        "//hostif/process",
        "//hostif/tap",
        "//hostif/traffic",
        "//hostif/vfio_user",
        "//model/nic",
        "//scenarios/clock",
        "//scenarios/control",
        "//scenarios/faults",
        "//scenarios/plan",
        "//scenarios/ranks",
        "//scenarios/record",
        "//scenarios/report",
    ],
)
