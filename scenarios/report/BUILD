package(default_visibility = ["//:above_hosts"])

cc_library(
    name = "outcome",
    hdrs = [
        "history.h",
        "outcome.h",
    ],
    deps = [
        "//hostif/simulated:flows",
        "//model/core",
    ],
)

cc_library(
    name = "report",
    srcs = [
        "files.cc",
        "flows.cc",
        "json.cc",
        "json_text.cc",
        "junit.cc",
        "page.cc",
        "page_files.h",
    ],
    hdrs = [
        "columns.h",
        "files.h",
        "formats.h",
        "json.h",
        "json_text.h",
    ],
    deps = [
        ":outcome",
        "//scenarios/control",
        "//scenarios/input:words",
        "//scenarios/schema:report",
    ],
)

# In the order in which they run.
PAGE_SCRIPTS = [
    "page/parts.js",
    "page/charts.js",
    "page/topology.js",
    "page/ladders.js",
    "page/main.js",
]

# The files of page/, as string constants.
genrule(
    name = "page_files",
    srcs = [
        "page/style.css",
        "page/top.html",
    ] + PAGE_SCRIPTS,
    outs = ["page_files.h"],
    cmd = """
      constant() { printf 'inline constexpr char %%s[] = R"page(' $$1; shift; cat "$$@"; echo ')page";'; }
      {
        echo '#pragma once'
        constant kPageTop $(location page/top.html)
        constant kPageStyle $(location page/style.css)
        constant kPageScript %s
      } >$@
    """ % " ".join(["$(location %s)" % script for script in PAGE_SCRIPTS]),
)
