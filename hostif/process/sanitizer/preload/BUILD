package(default_visibility = ["//hostif/process:__pkg__"])

# Preloaded last, and only with --sanitize. The rules of libweft-preload.so hold for it.
cc_binary(
    name = "libweft-sanitizer.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]) + ["//hostif/process/preload:client"],
    copts = [
        "-fno-builtin",
        "-fno-exceptions",
        "-fno-rtti",
        "-fno-threadsafe-statics",
        "-fvisibility=hidden",
        "-fno-sanitize=all",
        "-U_FORTIFY_SOURCE",
        "-DBOOST_DISABLE_ASSERTS",
    ],
    linkopts = [
        "-fno-sanitize=all",
        # A program may bring a newer libgcc_s than the system's.
        "-static-libgcc",
        "-Wl,--no-as-needed,-l:libdl.so.2,--as-needed",
        "-Wl,-Bsymbolic",
        "-Wl,-z,now",
    ],
    linkshared = True,
    deps = [
        "//hostif/process:protocol",
        "//hostif/process/sanitizer:protocol",
    ],
)
