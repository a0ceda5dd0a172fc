package(default_visibility = ["//:foundation_users"])

# Plain data: no SystemC.
cc_library(
    name = "data",
    srcs = ["payload.cc"],
    hdrs = [
        "call_stack.h",
        "counters.h",
        "fault_point.h",
        "field.h",
        "fifo.h",
        "parameter.h",
        "payload.h",
        "random.h",
        "result.h",
        "trace_source.h",
    ],
)

cc_library(
    name = "core",
    srcs = [
        "archive.cc",
        "calendar.h",
        "due_shards.h",
        "finding_relay.h",
        "findings.cc",
        "scheduler.cc",
        "scheduler.h",
        "simulation.cc",
        "units.cc",
    ],
    hdrs = [
        "archive.h",
        "device_events.h",
        "division.h",
        "findings.h",
        "message.h",
        "ranks.h",
        "simulation.h",
        "stalls.h",
        "timer.h",
        "units.h",
    ],
    deps = [
        ":data",
        "//tools/bazel/system:fmt",
        "//tools/bazel/system:systemc",
    ],
)
