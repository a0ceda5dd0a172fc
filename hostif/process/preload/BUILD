package(default_visibility = ["//hostif/process:__pkg__"])

filegroup(
    name = "client",
    srcs = [
        "client.cc",
        "client.h",
        "freestanding.cc",
        "system_call.h",
        "wrappers.h",
    ],
    visibility = [
        "//hostif/process/sanitizer/preload:__pkg__",
        "//hostif/process/scheduler/preload:__pkg__",
    ],
)

# Lands in other people's programs: no C++ library, no sanitizer, and no symbol but its hooks.
cc_binary(
    name = "libweft-preload.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = [
        "-fno-builtin",
        "-fno-exceptions",
        "-fno-rtti",
        "-fvisibility=hidden",
        "-fno-sanitize=all",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = [
        "-fno-sanitize=all",
        "-Wl,--no-as-needed,-l:libdl.so.2,--as-needed",
        "-Wl,-Bsymbolic",
    ],
    linkshared = True,
    deps = ["//hostif/process:protocol"],
)
