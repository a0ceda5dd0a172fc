"""Verbs straight over the NTB, on simulated hosts and on process hosts."""

import re
import subprocess

import pytest

from processes import run_pair
from simulated import Run
from support import ROOT, built
from versions import TSHARK_WITH_LUA

SMALL_WINDOW = ROOT / "scenarios/library/ntb-small-window.txtpb"
NTB = ["--device", "ntb"]


def flow(settings):
    return 'flow { name: "x" from: "a" to: "b" %s }' % settings


def pair(weft, *command, options=("--strict",)):
    return run_pair(weft, *NTB, "--out", "out", *options, "--pair", "--", *command)


def test_a_window_that_is_too_small_is_really_missed(weft):
    result = weft("run", SMALL_WINDOW, "--out", "out").expect()
    assert "falls back from state 5 (ready)" in result.err and "bar45_bits: 35" in result.err
    counters = weft.report()["counters"]
    assert counters["a.link_up_events"] == 1 and counters["a.upstream_memory_miss"] > 0


def test_programs_run_over_skylake(weft):
    result = pair(weft, "ibv_rc_pingpong", "-d", "ntrdma_0", "-g", "0", "-c", "-n", "50",
                  options=("--strict", "--set", "host.a.ntb.model=SKYLAKE"))
    assert "50 iters" in result.out and "invalid data" not in result.out


@pytest.mark.parametrize("settings, words", [
    (["a.ntb.model=SKYLAKE", "b.ntb.model=BROADWELL"], "need the same model"),
    (["a.ntb.model=SKYLAKE", "b.ntb.split_bar=true"], "cannot split")])
def test_bridges_that_cannot_be_are_refused(weft, settings, words):
    options = [word for setting in settings for word in ("--set", f"host.{setting}")]
    assert words in weft("check", "--print", *NTB, *options).expect(2).err


def dissected(weft, shown, *fields):
    return subprocess.check_output(
        [*TSHARK_WITH_LUA, "-X", f"lua_script:{ROOT}/tools/wireshark/weft-ntb.lua", "-r",
         weft.directory / "out/capture.pcapng", "-Y", shown, "-T", "fields",
         *(f"-e{field}" for field in fields)], text=True, stderr=subprocess.DEVNULL).splitlines()


@pytest.mark.parametrize("model", ["BROADWELL", "SKYLAKE"])
def test_a_capture_shows_each_transaction(weft, model):
    scenario = weft.write("flow.txtpb", flow('op: WRITE size: "64KiB" count: 3 verify: true'))
    weft("run", scenario, *NTB, "--set", f"host.a.ntb.model={model}", "--out", "out", "--capture",
         "--fault", 'lose_doorbell { host: "a" count: 1 }').expect()
    rows = [row.split("\t") for row in dissected(
        weft, "!_ws.lua.error", "frame.interface_name", "ntb.type", "ntb.size", "_ws.col.Info")]
    to_b = [row for row in rows if row[0] == "a/ntb0>b/ntb0"]
    assert to_b[0][3] == "Link up: gen3x8"
    written = sum(int(size) for _, kind, size, _ in to_b if kind == "1")
    assert written == weft.report()["counters"]["b.rx_bytes"] > 3 << 16
    words = "\n".join(row[3] for row in rows)
    for text in ("scratchpad 1 = 0x57460001", "doorbell 5", "doorbell 0", "4096 bytes: memory at"):
        assert text in words
    assert words.count("lost to a fault") == 1


def test_a_capture_has_the_frames_that_share_the_cable(weft):
    pair(weft, "ibv_rc_pingpong", "-d", "ntrdma_0", "-g", "0", "-n", "1", options=("--capture",))
    assert {row[:4] for row in dissected(weft, "tcp.flags.syn == 1", "frame.interface_name")} == {
        "a/nt", "b/nt"}


@pytest.mark.parametrize("op", ["SEND", "WRITE", "READ"])
def test_verified_flows_repeat_to_the_byte(weft, op):
    scenario = flow(f'op: {op} size: "100001" count: 300 qps: 3 depth: 8 verify: true')
    first, second = (Run(weft, scenario, *NTB, "--strict", status=0) for _ in range(2))
    assert first.flow["bytes"] == 300 * 100001 and first.report == second.report


@pytest.mark.parametrize("fault, status, finding", [
    ('link_down { between: ["a", "b"] }', "RETRY_EXC_ERR", "ntb-link-reset"),
    ('link_flap { between: ["a", "b"] }', "RETRY_EXC_ERR", "ntb-link-reset"),
    ('remove_device { host: "b" }', "RETRY_EXC_ERR", "ntb-link-reset"),
    ('refuse_dma { host: "a" access: READ }', "RETRY_EXC_ERR", "bad-dma-descriptor"),
    ('lose_write { host: "b" min_size: "4KiB" }', "CORRUPT", "data-corrupt"),
    ('corrupt_write { host: "b" min_size: "4KiB" }', "CORRUPT", "data-corrupt"),
    ('lose_doorbell { host: "b" }', "OK", "injected-fault"),
    ('lose_interrupt { host: "b" }', "OK", "injected-fault")])
def test_faults(weft, fault, status, finding):
    run = Run(weft, flow('op: SEND size: "64KiB" count: 100 depth: 1 verify: true'), *NTB,
              "--fault", f'at: "200us" {fault}')
    assert (run.flow["status"], run.fired) == (status, [1]) and finding in run.findings
    if status == "OK":
        assert run.flow["completion_ns"] > 90e6, "the heartbeat made up for it"


def test_a_slow_or_narrow_cable_limits_the_rate(weft):
    stream = flow('size: "1MiB" count: 20')
    slowed = Run(weft, stream, *NTB, "--fault", 'link_slow { between: ["a", "b"] rate: "10G" }')
    assert 8 < slowed.flow["gbps"] < 10
    assert 12 < Run(weft, stream, *NTB, "--set", "host.b.ntb.pcie=gen2x4").flow["gbps"] < 16


def test_two_ends_of_one_side_do_not_train(weft):
    run = Run(weft, flow(""), *NTB, "--set", "host.ntb.side=UPSTREAM", status=1)
    assert run.flow["status"] == "SETUP_FAILED" and "ntb-link-untrained" in run.findings


@pytest.mark.parametrize("scenario, complaint", [
    ('host { name: "a" ntb { bar23_bits: 40 } }', "bar23_bits"),
    ('host { name: "a" ntb { split_bar: true bar45_bits: 30 } }', "bar45_bits"),
    ('host { name: "a" ntb { bar5_bits: 20 } }', "only with split_bar"),
    ('host { name: "a" ntb { } roce { } }', "one device"),
    ('host { name: "a" ntb_far_end { } }', "only a guest"),
    ('switch { name: "s" } link { between: ["a", "s"] }', "leads straight to another"),
    ("star { }", "is cabled to another"),
    (flow("op: ATOMIC"), "no atomics"),
    ('flow { from: "a" to: "a" }', "other end of the cable"),
    ("fault { drop { } }", "neither packets nor commands"),
    ('fault { qp_error { host: "a" } }', "needs a network adapter")])
def test_mistakes_are_named(weft, scenario, complaint):
    assert complaint in weft("check", weft.write("s.txtpb", scenario), *NTB).expect(2).err


def test_programs_see_ntrdma_0(weft):
    info = " ".join(weft("run", *NTB, "--strict", "--", "ibv_devinfo").expect().out.split())
    assert "hca_id: ntrdma_0" in info and "PORT_ACTIVE" in info


@pytest.mark.parametrize("command, sign", [
    ("ibv_rc_pingpong -d ntrdma_0 -g 0 -c -n 100", "100 iters"),
    ("ibv_rc_pingpong -g 1 -c -e -N -n 100", "100 iters"),
    ("ib_write_bw -F -n 300", r"65536 +300 "),
    ("ib_read_bw -F -n 300", r"65536 +300 "),
    ("ib_send_bw -F -n 1500 -s 64", r"64 +1500 "),
    ("ib_write_bw -F -R -n 300", r"65536 +300 ")])
def test_stock_programs(weft, command, sign):
    out = pair(weft, *command.split()).expect().out
    assert re.search(sign, out) and "invalid data" not in out
    assert weft.leftovers() == []


def test_every_byte_arrives(weft):
    out = pair(weft, built("tests/programs/every_byte")).expect().out
    assert out.count("16598620 bytes checked") == 2


def test_a_program_learns_why_its_link_is_down(weft):
    result = pair(weft, "ibv_rc_pingpong", "-g", "0", options=["--set", "host.ntb.bar45_bits=30"])
    assert "(12)" in result.expect(1).out + result.err
    assert "ntb-window-too-small" in weft.finding_kinds()


def test_a_killed_peer_fails_the_writer_and_leaves_the_link_up(weft):
    script = "ib_write_bw -D 100 -t 4 {a}; cat /sys/class/infiniband/*/ports/1/state"
    server = "timeout -s KILL 3 ib_write_bw -D 100 -t 4; sleep 100"
    result = weft("run", *NTB, "--out", "out", "--server", server, "--", "sh", "-c", script)
    assert "4: ACTIVE" in result.out and "Completion with error" in result.out + result.err
    assert "ntb-link-reset" not in weft.finding_kinds()
