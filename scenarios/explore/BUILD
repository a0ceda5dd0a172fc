package(default_visibility = ["//:above_hosts"])

cc_library(
    name = "explore",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//hostif/os:files",
        "//hostif/os:posix",
        "//hostif/process:finding_kinds",
        "//scenarios/control",
        "//scenarios/faults",
        "//scenarios/parse:words",
        "//scenarios/plan",
        "//scenarios/ranks",
        "//scenarios/report",
        "//scenarios/run:console",
        "//scenarios/schema:exploration",
        "//scenarios/schema:report",
        "//tools/bazel/system:absl_strings",
    ],
)
