package(default_visibility = ["//:above_hosts"])

cc_library(
    name = "explore",
    srcs = [
        "candidates.cc",
        "explore.cc",
        "ranks.cc",
        "ranks.h",
        "trials.cc",
        "trials.h",
    ],
    hdrs = [
        "candidates.h",
        "explore.h",
    ],
    deps = [
        "//hostif/guest:slots",
        "//hostif/machine:files",
        "//hostif/machine:posix",
        "//scenarios/control",
        "//scenarios/faults",
        "//scenarios/input:words",
        "//scenarios/plan",
        "//scenarios/report",
        "//scenarios/run:console",
        "//scenarios/schema:exploration",
        "//scenarios/schema:report",
    ],
)
