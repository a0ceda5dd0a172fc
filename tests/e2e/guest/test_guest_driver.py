"""The stock mlx5 driver and the usual programs, between two guests. The tests run in order."""

import hashlib
import os
import random
import re
import signal

import pytest

from guests import PATIENCE, Guests, two_hosts

SYSFS = "/sys/class/infiniband/mlx5_0"
PERFTEST = ["ib_write_bw", "ib_write_lat", "ib_read_bw", "ib_read_lat", "ib_send_bw",
            "ib_send_lat", "ib_atomic_bw"]


@pytest.fixture(scope="module", params=["virtual", "physical"])
def function(request):
    return request.param


@pytest.fixture(scope="module")
def guests(module_weft, function):
    card = "physical_function: true" if function == "physical" else ""
    fabric = Guests(module_weft, two_hosts(card=card))
    yield fabric
    fabric.server.stop()


def test_the_driver_finds_a_connectx5(guests, function):
    info = guests.output("a", "ibv_devinfo")
    part = {"virtual": 4120, "physical": 4119}[function]
    for line in ["hca_id: mlx5_0", "vendor_id: 0x02c9", f"vendor_part_id: {part}",
                 "state: PORT_ACTIVE (4)", "active_mtu: 4096 (5)", "link_layer: Ethernet"]:
        assert line in " ".join(info.split())
    assert "Speed: 100000Mb/s" in guests.output("a", "ethtool eth0")


def test_the_gid_table_is_that_of_the_real_card(guests):
    lines = guests.output("a", f"cd {SYSFS}/ports/1; cat gids/[0-3] gid_attrs/types/[0-3]")
    gids, types = lines.splitlines()[:4], lines.splitlines()[4:]
    assert [gid[:4] for gid in gids] == ["fe80", "fe80", "0000", "0000"]
    assert gids[0] == gids[1] and gids[2] == gids[3] and ":ffff:c612:" in gids[3]
    assert types == ["IB/RoCE v1", "RoCE v2"] * 2


def test_ping(guests):
    guests.output("a", "ping -c 1 b; ping -c 1 -M do -s 8972 b")
    address = re.search(r"fe80:\S+(?=/)", guests.output("b", "ip address show eth0"))[0]
    guests.output("a", f"ping -c 1 {address}%eth0")


def test_tcp_delivers_every_byte(guests):
    data = random.Random(1).randbytes(8 << 20)
    (guests.weft.directory / "data").write_bytes(data)
    received, _ = guests.pair("nc -l 5000 | md5sum", "nc -N a 5000 <data")
    assert received.split()[0] == hashlib.md5(data).hexdigest()
    assert not re.search(r"tx_tso_packets: 0\b", guests.output("b", "ethtool -S eth0"))


@pytest.mark.parametrize("waiting", ["", "-e"], ids=["polling", "events"])
@pytest.mark.parametrize("gid", range(4))
def test_rc_pingpong(guests, gid, waiting):
    for output in guests.pair(f"ibv_rc_pingpong -g {gid} -c -n 50 -s 16384 {waiting}"):
        assert "50 iters in" in output and "invalid data" not in output


@pytest.mark.parametrize("gid", range(4))
def test_ud_pingpong(guests, gid):
    for output in guests.pair(f"ibv_ud_pingpong -g {gid} -c -n 50"):
        assert "50 iters in" in output and "invalid data" not in output


def test_rping_verifies_its_data(guests):
    _, client = guests.pair("rping -s -V -C 10 -S 10000", "rping -c -V -v -C 10 -S 10000 -a {a}")
    assert client.count("ping data: rdma-ping-") == 10


@pytest.mark.parametrize("connection", ["-x 3", "-R"], ids=["tcp", "rdma_cm"])
@pytest.mark.parametrize("program", PERFTEST)
def test_perftest(guests, program, connection):
    _, client = guests.pair(f"{program} -F -n 100 {connection}")
    # Its times are "inf" when it was preempted while it measured the processor's clock.
    assert re.search(r"^ *\d+ +100 +(\d|inf)", client, re.MULTILINE), client


def test_the_driver_shows_the_cards_counters(guests):
    # The kernel keeps what it has read for a few milliseconds.
    shown = guests.output("a", f"sleep 0.1; cat {SYSFS}/ports/1/hw_counters/rx_write_requests")
    assert int(shown) == guests.counter("a.rx_write_requests") > 0
    packets = re.search(r"rx_packets_phy: (\d+)", guests.output("a", "ethtool -S eth0"))[1]
    assert 0 < int(packets) <= guests.counter("a.rx_packets_phy")


def test_unloading_leaves_no_object_and_reloading_works(guests):
    assert guests.objects("a")["QPs"] > 0
    guests.output("a", "modprobe -r mlx5_ib mlx5_core")
    assert guests.objects("a") == {}
    guests.output("a", "modprobe mlx5_core")
    guests.await_port("a")
    guests.pair("ibv_rc_pingpong -g 3 -e -n 10")


def test_nothing_so_far_drew_a_warning_or_a_finding(guests):
    assert guests.driver_warnings("a") == guests.driver_warnings("b") == []
    assert guests.findings() == set()


def test_killing_a_program_exhausts_its_peers_retries(guests):
    _, client = guests.start_stream()
    guests.output("a", "kill -KILL $(pidof ib_write_bw)")
    assert "Failed status 12: wr_id 0 syndrom 0x81" in client.wait(PATIENCE).expect(1).err
    assert "retries-exhausted" in guests.findings()
    guests.pair("ibv_rc_pingpong -g 3 -e -n 10")


def test_killing_a_guest_exhausts_its_peers_retries(guests):
    server, client = guests.start_stream()
    os.kill(guests.qemu("a"), signal.SIGKILL)
    server.wait().expect(128 + signal.SIGKILL)
    assert "Failed status 12: wr_id 0 syndrom 0x81" in client.wait(PATIENCE).expect(1).err
    assert "host-died" in guests.findings()
    assert guests.objects("a") == {}
    assert guests.output("b", "hostname") == "b"
