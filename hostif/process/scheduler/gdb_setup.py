"""Sets gdb up for a process on the virtual clock. gdb runs this."""

import gdb  # type: ignore[import]

TRAP_FLAG = 0x100


def quietly(command: str) -> None:
    gdb.execute(f"with confirm off -- {command}", to_string=True)


class PassOwnStep(gdb.Function):  # type: ignore[misc]
    """The preload single-steps a thread that may be spinning. Those traps are not gdb's."""

    def __init__(self) -> None:
        super().__init__("weft_pass_own_step")

    def invoke(self) -> bool:
        own = int(gdb.newest_frame().read_register("eflags")) & TRAP_FLAG
        quietly(f"handle SIGTRAP {'pass' if own else 'nopass'}")
        return False


PassOwnStep()
quietly("catch signal SIGTRAP")
quietly("condition $bpnum $weft_pass_own_step()")
# The preload has the others too. It calls a function when a fault is the program's own.
quietly("handle SIGSYS SIGSEGV nostop noprint pass")
quietly("break weft_program_has_faulted")
# Weft stops the process with this at a finding.
quietly("handle SIGSTOP nopass")
