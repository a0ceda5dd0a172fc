"""A fabric of guests that stays up, so that one boot serves many tests."""

import os
import pathlib
import re

from support import wait_until

# Emulated guests on a crowded machine.
PATIENCE = 120
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache", "weft")

TCP_LISTENS = "grep -q ':0000 0A ' /proc/net/tcp /proc/net/tcp6"
RDMA_CM_LISTENS = "rdma resource show cm_id | grep -q LISTEN"


def two_hosts(a="", b="", card="", middle='switch { name: "s" }'):
    """A scenario: hosts a and b, each with a link to s."""
    return f"""
        host {{ name: "a" roce {{ {card} }} {a} }}
        host {{ name: "b" roce {{ {card} }} {b} }}
        {middle}
        link {{ between: ["a", "s"] }}
        link {{ between: ["b", "s"] }}
    """


class Guests:
    def __init__(self, weft, scenario, *options):
        self.weft = weft
        self.server = weft.start("serve", "--vm", weft.write("guests.txtpb", scenario), *options)
        self.server.wait_for("is ready", 8 * PATIENCE)  # The first also fetches its files.

    def start(self, host, script, **options):
        return self.weft.start("on", host, "--", "sh", "-ec", script, **options)

    def run(self, host, script, **options):
        return self.start(host, script, **options).wait(PATIENCE)

    def output(self, host, script, **options):
        """Of a script that must succeed."""
        return self.run(host, script, **options).expect(0).out.strip()

    def wait_until(self, host, condition):
        self.output(host, f"until {condition}; do sleep 0.05; done")

    def serve(self, command, host="a"):
        """Starts a server, and returns when it listens."""
        server = self.start(host, f"exec {command}")
        listens = RDMA_CM_LISTENS if re.search(r"^rping|^rstream| -R\b", command) else TCP_LISTENS
        waiter = self.start(host, f"until sleep 0.2; {listens}; do :; done")
        wait_until(lambda: not (waiter.running and server.running), command, PATIENCE, 0.02)
        assert server.running, server.out + server.err
        return server

    def pair(self, server_command, client_command=None, hosts=("a", "b")):
        """Runs a server on a and its client on b, which must both succeed. Returns their output."""
        server = self.serve(server_command, hosts[0])
        try:
            client = self.run(hosts[1], client_command or f"exec {server_command} {hosts[0]}")
            client.expect(0)
            return server.wait(PATIENCE).expect(0).out, client.out
        finally:
            server.stop()

    def ctl(self, *arguments):
        return self.weft("ctl", *arguments).expect(0).out

    def counter(self, name):
        return int(self.ctl("counters", name).split()[1])

    def findings(self):
        """The kinds so far."""
        return set(re.findall(r"^([a-z]+(?:-[a-z]+)*): ", self.ctl("status"), re.MULTILINE))

    def objects(self, host):
        """What the host's card holds: {"QPs": 2, ...}"""
        row = re.search(rf"^{host} .*", self.ctl("status"), re.MULTILINE)[0]
        return {kind: int(count) for kind, count in re.findall(r", ([^,:]+): (\d+)", row)}

    def await_port(self, host):
        port = "/sys/class/infiniband/mlx5_0/ports/1"
        self.wait_until(host, f"grep -qs ACTIVE {port}/state && grep -qs :ffff: {port}/gids/3")

    def driver_warnings(self, host):
        """What the kernel has complained about since it started its first process."""
        lines = self.output(host, "dmesg --raw").splitlines()
        booted = next(i for i, line in enumerate(lines) if "Run /init" in line)
        # The last two come from this machine being busy, not from a device.
        return [line for line in lines[booted:] if re.match("<[0-4]>", line)
                and not re.search("hrtimer: interrupt took|clocksource", line)]

    def qemu(self, host):
        return next(pid for pid, command in self.weft.processes().items()
                    if f"-name guest={host} " in command)

    def start_stream(self):
        """Returns the server and the client of RDMA writes from b to a, once they are flowing."""
        command = "ib_write_bw -x 3 -D 1000 -t 4"
        before = self.counter("a.rx_write_requests")
        server = self.serve(command)
        client = self.start("b", f"exec {command} a")
        wait_until(lambda: self.counter("a.rx_write_requests") > before + 10, "writes", PATIENCE)
        return server, client
