"""What libraries such as libvma need of a process host, besides the card's queues."""

import re
import subprocess

from processes import program, serve, shell, two_hosts
from support import wait_until

RULES = """\
0:\tfrom all lookup local
32766:\tfrom all lookup main
32767:\tfrom all lookup default
"""
# It aborts where libvma, which holds a lock while it calls the function that it hides, would hang.
WRAPPER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
static __thread int inside;
#define WRAP(name) long name(long a, long b, long c, long d, long e, long f) { \
  if (inside++) abort(); \
  long result = ((long (*)(long, ...))dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f); \
  --inside; \
  return result; \
}
WRAP(socket) WRAP(bind) WRAP(connect) WRAP(getsockopt) WRAP(setsockopt) WRAP(fcntl) WRAP(ioctl)
WRAP(poll) WRAP(read) WRAP(write) WRAP(recvmsg) WRAP(sendmsg) WRAP(recvfrom) WRAP(sendto)
WRAP(close) WRAP(open)
"""


def monitor(weft, *objects):
    """Returns once it is a member of the groups."""
    process = weft.start("on", "a", "--", "strace", "-e", "bind", "ip", "monitor", *objects)
    process.wait_for("= 0")
    return process


def counters(text):
    return {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", text)}


def test_the_routing_rules_are_those_of_linux(weft):
    assert shell(weft, "ip rule; ip -6 rule") == RULES + RULES[:RULES.index("32767")]


def test_netlink_tells_each_group_of_its_changes(weft):
    serve(weft)
    neighbours, links = monitor(weft, "neigh"), monitor(weft, "link")
    weft("on", "a", "ping -c 1 b").expect()
    neighbours.wait_for("198.18.0.2 dev eth0 lladdr 02:57:00:00:00:02 REACHABLE")
    weft("ctl", "fault", 'link_down { between: ["a", "s"] } duration: "100ms"').expect()
    wait_until(lambda: re.search("(?s)NO-CARRIER.*state UP", links.out), "both changes")
    assert "REACHABLE" not in links.out and "mtu" not in neighbours.out


def test_ethtool_tells_the_stacks_frames_from_those_of_raw_queues(weft):
    script = f"""ping -c 2 -i 0.01 b >/dev/null; /sbin/ethtool -S eth0; echo ---
                 {program("direct")} bypass >/dev/null; /sbin/ethtool -S eth0"""
    before, after = map(
        counters, shell(weft, script, two_hosts(weft, "privileged: true")).split("---"))
    assert (before["tx_packets"], before["rx_packets"]) == (3, 3)
    assert (before["tx_vport_broadcast_packets"], before["tx_vport_unicast_packets"],
            before["rx_vport_unicast_packets"], before["tx_vport_multicast_bytes"]) == (1, 2, 3, 0)
    assert (after["tx_packets"], after["tx_vport_multicast_packets"],
            after["tx_vport_multicast_bytes"]) == (3, 2, 120)


def test_a_preload_that_wraps_sockets_is_never_entered_from_within(weft):
    weft.write("wrapper.c", WRAPPER)
    subprocess.run(["cc", "-w", "-shared", "-fPIC", "-o", "wrapper.so", "wrapper.c"], check=True,
                   cwd=weft.directory)
    preload = ["env", "LD_PRELOAD=./wrapper.so"]
    assert "10 iters" in weft("run", "--pair", "--", *preload, "ibv_rc_pingpong", "-g", "3", "-e",
                              "-n", "10").expect().out
