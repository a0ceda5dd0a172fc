cc_binary(
    name = "launcher",
    srcs = ["launcher.c"],
    copts = ["-fno-sanitize=all"],
    linkopts = [
        "-fno-sanitize=all",
        "-nostartfiles",
        "-nostdlib++",
        "-Wl,--as-needed",
    ],
)
