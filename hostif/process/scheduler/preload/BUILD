package(default_visibility = ["//hostif/process:__pkg__"])

# Preloaded after libweft-preload.so, and only on the virtual clock. The same rules hold for it.
cc_binary(
    name = "libweft-clock.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]) + ["//hostif/process/preload:client"],
    copts = [
        "-fno-builtin",
        "-fno-exceptions",
        "-fno-rtti",
        "-fvisibility=hidden",
        "-fno-sanitize=all",
        "-fomit-frame-pointer",
        "-fno-stack-protector",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = [
        "-fno-sanitize=all",
        "-Wl,--no-as-needed,-l:libdl.so.2,--as-needed",
        "-Wl,-Bsymbolic",
        "-Wl,-z,initfirst",
        "-Wl,-z,now",
    ],
    linkshared = True,
    deps = [
        "//hostif/process:protocol",
        "//hostif/process/scheduler:options",
        "//hostif/process/scheduler:shared_clock_page",
        "//model/core:data",
    ],
)
