"""`weft run --vm` from start to end: the main job, its capture, and the ways in which it ends."""

import re
import signal
import subprocess

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

from guests import PATIENCE, two_hosts
from support import ROOT, wait_until

ITERATIONS = 1000


@pytest.fixture(scope="module")
def main_job(module_weft):
    return module_weft("run", "--vm", "--strict", "--out", "out", "--capture", "--pair", "--",
                       "ibv_rc_pingpong", "-g", "3", "-c", timeout=PATIENCE)


@pytest.fixture(scope="module")
def capture(module_weft, main_job):
    return module_weft.directory / "out/capture.pcapng"


def tshark(capture, *arguments):
    return subprocess.run(["tshark", "-r", capture, *arguments], check=True, text=True,
                          capture_output=True).stdout.splitlines()


def test_the_main_job_passes_and_leaves_nothing(module_weft, main_job):
    main_job.expect(0)
    for host in "ab":
        assert re.search(rf"^{host}\| {ITERATIONS} iters in", main_job.out, re.MULTILINE)
    assert "invalid data" not in main_job.out
    assert module_weft.report()["findings"] == []
    assert module_weft.leftovers() == []
    assert "mlx5_core" in (module_weft.directory / "out/a.kernel.log").read_text()


def test_tshark_finds_roce_and_nothing_malformed(capture):
    # With a path MTU of 1024, a message of 4096 bytes has a first, two middle and a last packet.
    opcodes = tshark(capture, "-Y", "infiniband", "-T", "fields", "-e", "infiniband.bth.opcode")
    assert [opcodes.count(code) for code in "012"] == [2 * ITERATIONS * n for n in (1, 2, 1)]
    assert "17" in opcodes
    assert tshark(capture, "-o", "ip.check_checksum:TRUE", "-o", "tcp.check_checksum:TRUE",
                  "-Y", "_ws.malformed || _ws.expert.severity == error") == []


def test_scapy_computes_the_same_icrcs(capture):
    packets = [packet for packet in rdpcap(str(capture), 600) if IP in packet and BTH in packet]
    assert len(packets) > 400
    for packet in packets:
        captured = bytes(packet)
        packet = Ether(captured)
        packet[BTH].icrc = None
        assert bytes(packet) == captured


def test_a_pulled_cable_exhausts_the_retries(weft):
    weft("run", "--vm", "--out", "out", ROOT / "scenarios/library/cable-pulled.txtpb",
         timeout=PATIENCE).expect(0)
    assert weft.report()["ended_by"] == "until"
    assert "retries-exhausted" in weft.finding_kinds()
    assert weft.leftovers() == []


def test_ctrl_c_in_mid_transfer_leaves_nothing(weft):
    run = weft.start("run", "--vm", "--out", "out", "--pair", "--", "ib_write_bw", "-D", "1000")
    wait_until(lambda: re.search(r" [1-9]", weft("ctl", "counters", "a.rx_write_requests").out),
               "writes", PATIENCE, period=0.3)
    run.interrupt()
    run.wait().expect(128 + signal.SIGINT)
    assert weft.report()["ended_by"] == "signal"
    assert weft.leftovers() == []


def start_booting(weft):
    run = weft.start("run", "--vm", "--pair", "--", "true")
    wait_until(lambda: sum("qemu" in command for command in weft.processes().values()) == 2,
               "both guests", PATIENCE)
    return run


def test_ctrl_c_during_the_boot_leaves_nothing(weft):
    run = start_booting(weft)
    run.interrupt()
    run.wait().expect(128 + signal.SIGINT)
    assert weft.leftovers() == []


def test_guests_do_not_outlive_a_killed_simulator(weft):
    start_booting(weft).popen.kill()
    wait_until(lambda: not weft.processes(), "the guests to go")


def test_a_damaged_cache_is_named(weft):
    cache = weft.directory / "cache"
    (cache / "weft/guest-1").mkdir(parents=True)
    result = weft("run", "--vm", "--", "true", env={"XDG_CACHE_HOME": str(cache)}).expect(125)
    assert f"{cache}/weft/guest-1 is damaged. Remove it and run again." in result.err
    assert weft.leftovers() == []


def test_a_mirror_without_packages_fails_and_leaves_no_half_filled_cache(weft):
    cache = weft.directory / "cache"
    result = weft("run", "--vm", "--", "true", env={
        "XDG_CACHE_HOME": str(cache), "WEFT_DEBIAN_MIRROR": f"file:{weft.directory}/empty"})
    assert "the guests' files could not be prepared" in result.expect(125).err
    assert not any(path.is_dir() for path in (cache / "weft").iterdir())


@pytest.mark.full
def test_a_program_that_is_killed_for_memory_gets_a_size_in_which_it_fits(weft):
    def run(memory):
        scenario = weft.write("memory.txtpb", two_hosts(a=f'memory: "{memory}"'))
        return weft("run", "--vm", scenario, "--out", "out", "--", "/usr/bin/python3", "-c",
                    "kept = [b'x' * (50 << 20) for _ in range(10)]", timeout=2 * PATIENCE)

    errors = run("384MiB").expect(128 + signal.SIGKILL).err
    advice = re.search(r'out-of-memory: a has 384 MiB .* killed python3 .* memory: "(\w+)"', errors)
    assert advice, errors
    run(advice[1]).expect()
    assert weft.finding_kinds() == set()


def test_a_guest_with_too_little_memory_is_refused(weft):
    scenario = weft.write("small.txtpb", two_hosts(a='memory: "64MiB"'))
    assert "256 MiB" in weft("run", "--vm", scenario, "--", "true").expect(2).err
