"""Runs the programs of socket_programs on the two hosts of a fabric.

Calls and faults do not travel over the link, so they arrive whatever has happened to it.
"""

import contextlib
import itertools
import socket
import subprocess
from collections.abc import Iterator

import runs
import socket_programs
from random_programs import Program

SCENARIO = 'host { name: "a" } host { name: "b" } link { between: ["a", "b"] }'
FAULTS = {
    "lose": 'packet {{ from: "{}" any_protocol: true nth: {} burst: {} }} drop {{}}',
    "cut": 'packet {{ from: "{}" any_protocol: true }} drop {{}}',
    "slow": 'packet {{ from: "{}" any_protocol: true every: 3 }} delay {{ by: "2ms" }}',
}
# Whether Linux reports a closed port would otherwise depend on how many it has just reported.
UNLIMITED_ICMP = ("echo 0 >/proc/sys/net/ipv4/icmp_ratelimit; "
                  "echo 0 >/proc/sys/net/ipv6/icmp/ratelimit")


def is_free(port: int) -> bool:
    """On this machine, which a process host's program may reach as localhost."""
    try:
        for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
            with socket.socket(socket.AF_INET6, kind) as probe:
                probe.bind(("::", port))
    except OSError:
        return False
    return True


def base_ports() -> Iterator[int]:
    """Below the ephemeral ones. By the time that one comes again, TIME_WAIT is over."""
    for base in itertools.cycle(range(10_000, 32_000, socket_programs.PORTS)):
        if all(is_free(base + 1 + port) for port in range(socket_programs.PORTS)):
            yield base


class Hosts:
    def __init__(self, fabric: str, interpreters: dict[str, subprocess.Popen[str]]) -> None:
        self.fabric = fabric
        self.interpreters = interpreters
        self.ports = base_ports()

    def tell(self, host: str, calls: list[str]) -> None:
        pipe = self.interpreters[host].stdin
        assert pipe
        pipe.write("".join(f"{call}\n" for call in calls))
        pipe.flush()

    def hear(self, host: str) -> str:
        pipe = self.interpreters[host].stdout
        assert pipe
        line: str = pipe.readline()
        if not line:
            raise SystemExit(f"the interpreter on host {host} of {self.fabric} has ended")
        return line.rstrip("\n")

    def tell_both(self, *calls: str) -> None:
        for host in self.interpreters:
            self.tell(host, list(calls))
        for host, _ in itertools.product(self.interpreters, calls):
            self.hear(host)

    def control(self, *request: str) -> None:
        runs.run(runs.weft(), "ctl", "--fabric", self.fabric, *request)

    def change_link(self, name: str, *words: str) -> str:
        if name == "mend":
            self.tell_both("faulty 0")
            self.control("clear")
        else:
            self.control("fault", FAULTS[name].format(*words))
            self.tell_both("faulty 1")
        return "ok"

    def trace(self, program: Program) -> list[str]:
        results = []
        faulty = False
        for first, group in itertools.groupby(program, lambda call: call.split()[0]):
            calls = list(group)
            if first in self.interpreters:
                self.tell(first, [call.partition(" ")[2] for call in calls])
                results += [self.hear(first) for _ in calls]
            else:
                results += [self.change_link(*call.split()) for call in calls]
                faulty = first != "mend"
        if faulty:
            self.change_link("mend")
        return results

    def run(self, programs: list[Program], settle: int) -> list[list[str]]:
        traces = []
        for program in programs:
            # A call waits for the peer's answer anyway, so it needs less time to settle.
            self.tell_both("end", f"begin {next(self.ports)} {settle // 8}")
            traces.append(self.trace(program))
        return traces


@contextlib.contextmanager
def start(fabric: str, interpreter: str) -> Iterator[Hosts]:
    with contextlib.ExitStack() as stack:
        interpreters = {}
        for host in "ab":
            on = [runs.weft(), "on", "--fabric", fabric, host, "--"]
            runs.run(*on, "sh", "-ec", UNLIMITED_ICMP)
            interpreters[host] = stack.enter_context(subprocess.Popen(
                [*on, interpreter, "sockets"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                text=True))
            stack.callback(interpreters[host].terminate)
        yield Hosts(fabric, interpreters)
