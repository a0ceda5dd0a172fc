"""SRD between simulated hosts."""

import statistics

import pytest

from simulated import Run
from support import ROOT

LIBRARY = ROOT / "scenarios/library"
SPRAY = (LIBRARY / "efa-spray.txtpb").read_text()
SPINES = [f"spine{number}" for number in range(4)]
EFA = ("--device", "efa")


def flow(fields):
    return f'flow {{ name: "f" from: "a" to: "b" {fields} }}'


def test_one_flow_uses_every_spine_and_completes_out_of_order(weft):
    run = Run(weft, SPRAY, "--strict", status=0)
    # One QP's rate of messages allows 52 Gb/s.
    assert run.ok and run.flow["gbps"] > 48
    assert min(run[f"{spine}.sent_bytes"] for spine in SPINES) > 0.15 * run.flow["bytes"]
    assert run["h0.out_of_order_completions"] > 100 and run["h1.recv_wrs"] == 20000
    assert Run(weft, SPRAY, "--strict").report == run.report


def test_nothing_is_lost_when_a_spine_dies(weft):
    run = Run(weft, SPRAY, "--fault", 'at: "3ms" switch_down { name: "spine1" }', status=0)
    assert run.ok and run["h1.recv_wrs"] == 20000 and run.fired[1] == 1


def test_sender_leaves_a_dead_path_long_before_the_routes_do(weft):
    scenario = """fat_tree { k: 4 efa {} switch { reroute_delay: "1s" } }
                  flow { from: "h0" to: "h15" op: SEND size: "8KiB" count: 20000 depth: 256 }
                  fault { at: "3ms" switch_down { name: "agg7" } }"""
    runs = [Run(weft, scenario, "--seed", seed, status=0) for seed in range(1, 10)]
    for run in runs:
        assert run.ok and run["h15.recv_wrs"] == 20000 and run.flow["completion_ns"] < 50e6
        assert 0 < run["h0.path_changes"] < 150 and run["h0.retrans_pkts"] < 400
    # The seed decides how often a new path is a dead one too.
    assert statistics.median(run.flow["completion_ns"] for run in runs) < 30e6


@pytest.mark.parametrize("op, size", [("SEND", "0B"), ("SEND", "32B"), ("SEND", "8928B"),
                                      ("WRITE", "1B"), ("WRITE", "200KB"), ("READ", "200KB")])
@pytest.mark.parametrize("pingpong", ["true", "false"])
def test_data_survives_loss_and_duplicates(weft, op, size, pingpong):
    run = Run(weft, flow(f'op: {op} size: "{size}" count: 200 qps: 2 depth: 16 verify: true '
                         f"pingpong: {pingpong}"), *EFA, "--strict",
              "--fault", "packet { probability: 0.05 } drop {}",
              "--fault", "packet { probability: 0.05 } duplicate {}", status=0)
    assert run.ok and run.flow["messages"] == 200


def test_incast_backs_off_and_shares_the_link(weft):
    run = Run(weft, 'star { hosts: 17 efa {} } traffic { pattern: INCAST size: "1MB" count: 8 }',
              "--strict", status=0)
    times = [one["completion_ns"] for one in run.flows.values()]
    assert 16 * 8e6 * 8 / max(times) > 90 and max(times) / min(times) < 1.5
    assert run["h1.congestion_signals"] > 0 and run["s.dropped_packets"] == 0


def test_long_link_is_not_taken_for_loss(weft):
    run = Run(weft, 'star { hosts: 2 delay: "2ms" efa {} }'
                    'flow { from: "h0" to: "h1" count: 400 verify: true }', "--strict", status=0)
    assert run["h0.retrans_pkts"] < 100


@pytest.mark.parametrize("scenario, status, finding", [
    (flow('op: SEND size: "8B" post_receives: false qp { rnr_retry: 3 }'), "RNR_RETRY_EXC_ERR",
     "receiver-not-ready"),
    (flow('op: SEND size: "8B" post_receives: false'), "UNFINISHED", "stalled"),
    (flow("qps: 257 count: 257"), "SETUP_FAILED", "qps-exhausted"),
    (flow("") + 'switch { name: "s" mtu: 1500 }', "RESP_TIMEOUT_ERR", "mtu-mismatch"),
    (flow("") + 'fault { command { name: "CREATE_AH" } fail_command {} }', "SETUP_FAILED",
     "flow-failed"),
    (flow("") + 'fault { refuse_dma { host: "b" } }', "REM_ACCESS_ERR", "dma-refused"),
    (flow("count: 900") + 'fault { at: "1ms" qp_error { host: "a" } }', "WR_FLUSH_ERR",
     "injected-fault"),
    (flow("count: 900") + 'fault { at: "1ms" fatal_error { host: "b" } }', "RESP_TIMEOUT_ERR",
     "peer-unreachable"),
])
def test_failure_has_its_status_and_finding(weft, scenario, status, finding):
    run = Run(weft, scenario, *EFA, "--strict", status=1)
    assert run.flow["status"] == status and finding in run.findings


@pytest.mark.parametrize("scenario, words", [
    (flow('op: SEND size: "9KB"'), "at most 8928 bytes"),
    (flow("op: ATOMIC"), "EFA has no atomics"),
    (flow("depth: 513"), "depth must be from 1 to 512"),
    ('host { name: "a" roce {} } host { name: "b" }' + flow(""), "different kinds of device"),
    ('host { name: "a" roce {} efa {} }', "a host has one device"),
    ('security_group { name: "defualt" }', 'did you mean "default"'),
    ('expect { value: "a.packet_seq_err" equals: 0 }', "counter of an EFA"),
])
def test_mistake_is_refused_before_anything_runs(weft, scenario, words):
    assert words in weft("check", *EFA, weft.write("s.txtpb", scenario)).expect(2).err
