"""Flow control, congestion control and routing, under the traffic of simulated hosts."""

import os

import pytest

from simulated import Run
from support import ROOT

VICTIM = (ROOT / "scenarios/library/victim.txtpb").read_text()
DCQCN = ("--set", "leaf_spine.roce.congestion_control=DCQCN")
NO_PFC = ("--set", "leaf_spine.switch.pfc=false")


def incast_rates(run):
    return [flow["gbps"] for name, flow in run.flows.items() if name != "victim"]


def total(run, counter):
    return sum(value for name, value in run.report["counters"].items()
               if name.endswith("." + counter))


def test_pfc_alone_loses_nothing_and_slows_the_victim(weft):
    run = Run(weft, VICTIM, "--strict", status=0)
    assert run["fabric.dropped_packets"] == 0 and run["spine0.pause_frames_received"] > 0
    assert sum(incast_rates(run)) > 96
    assert run.flows["victim"]["gbps"] < 15


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_dcqcn_shares_the_link_fairly_and_frees_the_victim(weft, seed):
    run = Run(weft, VICTIM, *DCQCN, "--seed", seed, "--strict", status=0)
    rates = incast_rates(run)
    assert run["fabric.dropped_packets"] == 0 and run["h9.np_cnp_sent"] > 0
    assert sum(rates) > 80 and max(rates) / min(rates) < 1.25
    assert run.flows["victim"]["gbps"] > 60


def test_with_neither_packets_drop_and_go_back_n_recovers(weft):
    run = Run(weft, VICTIM, *NO_PFC, "--set", "traffic[0].verify=true",
              "--set", "traffic[0].count=2", status=0)
    assert run.ok and set(run.findings) == {"lossy-class"}
    assert run["leaf1.dropped_queue_full"] > 0 and run["fabric.pause_frames_sent"] == 0
    assert total(run, "packet_seq_err") > 0


def test_dcqcn_slows_the_responders_of_reads(weft):
    reads = "".join(f'flow {{ from: "h0" to: "h{n}" op: READ size: "4MB" }}' for n in (1, 2, 3))
    run = Run(weft, "star { hosts: 4 roce { congestion_control: DCQCN } }" + reads, "--strict",
              status=0)
    assert run["h1.rp_cnp_handled"] > 0 and run["s.peak_buffer_bytes"] < 2e6


def test_class_that_pfc_does_not_cover_is_lossy(weft):
    scenario = """star { hosts: 5 switch { pfc_priorities: 3 buffer: "1MiB" } }
                  traffic { pattern: INCAST size: "1MB" qp { traffic_class: %d } }"""
    assert Run(weft, scenario % 106).findings == {}
    assert "PFC covers other priorities" in Run(weft, scenario % 0).findings["lossy-class"]


def test_spraying_uses_every_spine_and_ecmp_one(weft):
    scenario = """leaf_spine { leaves: 2 spines: 4 hosts_per_leaf: 1 switch { load_balancing: %s } }
                  flow { from: "h0" to: "h1" size: "1MiB" verify: true }"""
    for balancing, spines in ("ECMP", 1), ("SPRAY", 4):
        run = Run(weft, scenario % balancing)
        assert run.ok and sum(run[f"spine{n}.sent_packets"] > 30 for n in range(4)) == spines


def test_packets_that_are_too_large_for_their_own_port_still_take_time(weft):
    scenario = weft.write("run.txtpb", """
        host { name: "a" roce { mtu: 255 } } host { name: "b" roce {} } link { between: ["a", "b"] }
        flow { name: "large" from: "a" to: "b" size: "1GiB" }""")
    weft("run", scenario, "--timeout", "100us", "--out", "out").expect(124)
    [lost] = [each for each in weft.report()["findings"] if each["kind"] == "mtu-mismatch"]
    assert 10 < lost["count"] < 100_000  # Of 4,194,304.


def test_small_mtu_on_the_path_loses_only_large_messages(weft):
    run = Run(weft, """switch { name: "s" mtu: 1500 }
                       flow { name: "small" from: "a" to: "b" size: "1KiB" }
                       flow { name: "large" from: "a" to: "b" size: "4KiB" }""", status=1)
    assert [flow["status"] for flow in run.flows.values()] == ["OK", "RETRY_EXC_ERR"]
    assert "mtu-mismatch" in run.findings


@pytest.mark.parametrize("qp, finding", [
    ("gid_index: 0", "unroutable-gid"), ("gid_index: 1", "unroutable-gid"),
    ("gid_index: 2", "unroutable-gid"), ("hop_limit: 3", "hop-limit-exceeded"),
    ("hop_limit: 4", None)])
def test_only_routable_packets_cross_routers(weft, qp, finding):
    run = Run(weft, f"""leaf_spine {{ leaves: 2 spines: 1 hosts_per_leaf: 1 }}
                        flow {{ from: "h0" to: "h1" qp {{ {qp} }} }}""")
    assert set(run.findings) == ({finding, "retries-exhausted"} if finding else set())


def test_idle_host_takes_under_100_kib(weft):
    def peak_kib(k):
        process = weft.start("run", weft.write("idle.txtpb", f"""
            version: 1 fat_tree {{ k: {k} }} flow {{ from: "h0" to: "h1" }}"""))
        _, status, usage = os.wait4(process.popen.pid, 0)
        assert status == 0
        return usage.ru_maxrss

    # With its share of the routers: 3,456 hosts against 1,024.
    assert 0 < (peak_kib(24) - peak_kib(16)) / (3456 - 1024) < 100
