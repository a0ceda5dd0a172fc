"""A libFuzzer program. As a test, it makes a thousand runs from a fixed seed."""

def fuzzer(name, deps, srcs = [], linkopts = [], takes_steps = True):
    """Builds NAME.cc, whose entry point is FuzzName, so that lint can take all targets together."""
    if takes_steps:
        deps = deps + [":step_mutator"]
        linkopts = linkopts + [
            "-Wl,--defsym=LLVMFuzzerCustomMutator=MutateSteps",
            "-Wl,--defsym=LLVMFuzzerCustomCrossOver=CrossSteps",
        ]
    native.cc_test(
        name = name,
        srcs = [name + ".cc"] + srcs,
        args = ["-seed=1", "-runs=1000", "-max_len=1024", "-print_funcs=0"],
        linkopts = linkopts + [
            "-fsanitize=fuzzer",
            "-Wl,--defsym=LLVMFuzzerTestOneInput=Fuzz" + name.title().replace("_", ""),
        ],
        tags = ["manual"],
        deps = deps + [":input"],
    )
