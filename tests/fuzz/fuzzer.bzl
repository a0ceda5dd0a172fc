"""A libFuzzer program. As a test, it makes a thousand runs from a fixed seed."""

def fuzzer(name, deps, srcs = [], linkopts = []):
    """Builds NAME.cc, whose entry point is FuzzName, so that lint can take all targets together."""
    native.cc_test(
        name = name,
        srcs = [name + ".cc"] + srcs,
        args = ["-seed=1", "-runs=1000", "-len_control=0", "-max_len=1024", "-print_funcs=0"],
        linkopts = linkopts + [
            "-fsanitize=fuzzer",
            "-Wl,--defsym=LLVMFuzzerTestOneInput=Fuzz" + name.title().replace("_", ""),
        ],
        tags = ["manual"],
        deps = deps + [":input"],
    )
