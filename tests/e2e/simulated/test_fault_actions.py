"""Every action of a fault and every lowered limit, seen in the report of simulated hosts."""

import pytest

from simulated import Run

# 256 packets, which take 86 us.
WRITE = 'flow { from: "a" to: "b" size: "1MiB" verify: true }\n'
PING = 'flow { from: "a" to: "b" size: "2B" count: 10 pingpong: true }\n'
# Sixteen connections, over both spines.
TWO_PATHS = """leaf_spine { leaves: 2 spines: 2 hosts_per_leaf: 1 }
    flow { from: "h0" to: "h1" size: "64KiB" count: 32 qps: 16 verify: true }
"""


def struck(weft, fault, scenario=WRITE, status=None):
    return Run(weft, scenario, "--fault", fault, status=status)


def end_of(run):
    return run.flow["status"], run.flow["vendor_error"]


def cards(limits):
    return f"""host {{ name: "a" roce {{ limits {{ {limits} }} }} }}
               host {{ name: "b" }}
               link {{ between: ["a", "b"] }}
            """


def test_drop_is_mended_by_a_nak(weft):
    run = struck(weft, "packet { nth: 5 } drop {}")
    assert run.ok and run.flow["packets"] > 256
    assert (run["b.out_of_sequence"], run["a.packet_seq_err"]) == (1, 1)


def test_drop_of_the_last_packet_waits_for_the_timeout(weft):
    run = struck(weft, 'packet { opcode: "RC_RDMA_WRITE_LAST" nth: 1 } drop {}')
    assert run.ok and (run["a.roce_adp_retrans"], run["a.local_ack_timeout_err"]) == (1, 0)
    assert 2_000_000 < run.flow["completion_ns"] < 2_500_000


def test_corrupt_packet_is_counted_and_never_reaches_memory(weft):
    run = struck(weft, 'packet { from: "a" every: 50 } corrupt {}')
    assert run.ok and run["b.rx_crc_errors_phy"] == run.fired[0] >= 5


def test_delay_adds_to_latency(weft):
    plain = Run(weft, WRITE)
    run = struck(weft, 'packet { opcode: "RC_ACKNOWLEDGE" } delay { by: "50us" }')
    assert run.flow["completion_ns"] - plain.flow["completion_ns"] == 50_000


def test_duplicate_atomics_run_once(weft):
    run = struck(weft, 'packet { from: "a" } duplicate { copies: 3 }',
                 'flow { from: "a" to: "b" op: ATOMIC count: 10 depth: 1 verify: true }')
    assert run.ok and run["b.duplicate_request"] >= 27 and run["b.rx_atomic_requests"] == 10


def test_reorder_loses_nothing_but_costs_a_retransmission(weft):
    run = struck(weft, "packet { nth: 5 } reorder { behind: 2 }")
    assert run.ok and run["b.out_of_sequence"] >= 1
    assert run["b.rx_packets_phy"] == run.flow["packets"] > 256


def test_mark_halves_the_rate_of_a_dcqcn_sender(weft):
    run = struck(weft, "packet { nth: 1 } mark_ecn {}",
                 WRITE + 'host { name: "a" roce { congestion_control: DCQCN } }'
                         'host { name: "b" } link { between: ["a", "b"] }')
    assert (run["b.np_cnp_sent"], run["a.rp_cnp_handled"]) == (1, 1)
    assert 47 < run.flow["gbps"] < 55


@pytest.mark.parametrize("action", ['link_down { between: ["b", "s"] }', 'switch_down {name: "s"}'])
def test_path_that_stays_down_exhausts_the_retries(weft, action):
    run = struck(weft, f'at: "20us" {action}')
    assert end_of(run) == ("RETRY_EXC_ERR", 0x81) and "retries-exhausted" in run.findings
    assert (run["a.local_ack_timeout_err"], run["b.link_down_events_phy"]) == (6, 1)


@pytest.mark.parametrize("action", ['link_down { between: ["spine0", "leaf1"] }',
                                    'switch_down { name: "spine0" }'])
def test_traffic_goes_round_a_dead_path(weft, action):
    run = struck(weft, f'at: "20us" {action}', TWO_PATHS)
    assert run.ok and run["fabric.dropped_link_down"] > 0
    assert 0 < run["spine0.sent_packets"] < 60 and set(run.findings) == {"injected-fault"}


def test_flap_is_survived(weft):
    run = struck(weft, 'at: "20us" link_flap { between: ["a", "s"] down: "1ms" count: 3 }')
    assert run.ok and run["a.link_down_events_phy"] == 3 and run["a.roce_adp_retrans"] > 0


def test_slow_link_bounds_the_rate_for_as_long_as_it_lasts(weft):
    slow = 'link_slow { between: ["b", "s"] rate: "10Gb/s" }'
    assert 9.6 < struck(weft, slow).flow["gbps"] < 9.81
    # It makes a tenth of its usual progress for 100 us.
    assert 170_000 < struck(weft, f'duration: "100us" {slow}').flow["completion_ns"] < 185_000


def test_longer_link_adds_its_delay(weft):
    plain = Run(weft, PING)
    run = struck(weft, 'link_slow { between: ["b", "s"] delay: "5.01us" }', PING)
    added = run.flow["latency_ns"]["p50"] - plain.flow["latency_ns"]["p50"]
    assert added == pytest.approx(5000, abs=50)


def test_pause_storm_holds_its_priorities_and_spreads(weft):
    run = struck(weft, 'duration: "5ms" pause_storm { host: "h1" priorities: 0 }', """
        star { hosts: 3 switch { pfc: true buffer: "1MiB" } }
        flow { name: "target" from: "h0" to: "h1" size: "1MiB" }
        flow { name: "bystander" from: "h0" to: "h2" start: "1ms" }
        flow { name: "other_class" from: "h0" to: "h1" start: "1ms" qp { traffic_class: 96 } }""")
    assert run.ok and run["s.dropped_packets"] == 0
    assert run.flows["target"]["completion_ns"] > 5e6
    assert run.flows["bystander"]["completion_ns"] > 4e6
    assert run.flows["other_class"]["completion_ns"] < 20e3


def test_endless_pause_storm_trips_the_watchdog(weft):
    run = struck(weft, 'pause_storm { host: "b" }')
    assert run.flow["status"] == "RETRY_EXC_ERR" and "paused by b" in run.findings["pfc-stall"]


def test_command_that_never_answers_stalls_the_run(weft):
    run = struck(weft, 'command { name: "CREATE_MKEY" nth: 1 } hang_command {}', status=1)
    assert run.report["ended_by"] == "stalled" and "firmware command" in run.findings["stalled"]


@pytest.mark.parametrize("fields, end", [
    ('host: "a" access: READ', ("LOC_PROT_ERR", 0x51)),
    ('host: "b" access: WRITE', ("REM_OP_ERR", 0x89)),
    # The sender writes no data, but it does write its completion.
    ('host: "a" access: WRITE', ("OK", 0)),
    ('host: "a" access: WRITE queues: true', ("DEVICE_FAILED", 0))])
def test_refused_dma(weft, fields, end):
    run = struck(weft, f'at: "20us" refuse_dma {{ {fields} }}')
    assert end_of(run) == end and ("dma-refused" in run.findings) != run.ok


@pytest.mark.parametrize("fault, ends", [
    ('packet { from: "a" source_qp: 0x101 nth: 9 } qp_error {}', ["OK", "WR_FLUSH_ERR"]),
    ('packet { to: "b" qp: 0x101 nth: 9 } qp_error { host: "b" }', ["OK", "RETRY_EXC_ERR"]),
    ('at: "20us" qp_error { host: "a" qp: 0x100 }', ["WR_FLUSH_ERR", "OK"]),
    ('at: "20us" qp_error { host: "a" }', ["WR_FLUSH_ERR", "WR_FLUSH_ERR"])])
def test_qp_error_flushes_the_chosen_qps(weft, fault, ends):
    assert [flow["status"] for flow in struck(weft, fault, WRITE * 2).flows.values()] == ends


@pytest.mark.parametrize("action, link_downs", [("fatal_error", 0), ("remove_device", 1)])
def test_dead_device_fails_its_own_flows_at_once_and_its_peers_by_timeout(weft, action, link_downs):
    run = struck(weft, f'at: "20us" {action} {{ host: "a" }}',
                 WRITE + 'flow { name: "back" from: "b" to: "a" size: "1MiB" }')
    assert (run.flow["status"], run.flow["completion_ns"]) == ("DEVICE_FAILED", 20_000)
    assert run.flows["back"]["status"] == "RETRY_EXC_ERR"
    assert run["a.link_down_events_phy"] == link_downs


def test_flows_beyond_the_limit_of_qps_cannot_be_set_up(weft):
    run = Run(weft, cards("qps: 2") + WRITE * 3, status=1)
    assert [flow["status"] for flow in run.flows.values()] == ["OK", "OK", "SETUP_FAILED"]
    assert "qps-exhausted" in run.findings


# A simulated host takes one of each.
@pytest.mark.parametrize("limit", ["cqs", "keys", "uars"])
def test_limit_that_leaves_the_driver_nothing(weft, limit):
    assert Run(weft, cards(f"{limit}: 1") + WRITE).ok
    run = Run(weft, cards(f"{limit}: 0") + WRITE, status=1)
    assert run.flow["status"] == "SETUP_FAILED" and f"{limit}-exhausted" in run.findings


def test_memory_beyond_dma_bits_is_out_of_reach(weft):
    run = Run(weft, cards("dma_bits: 32") + WRITE, status=1)
    assert end_of(run) == ("LOC_PROT_ERR", 0x51) and "dma_bits" in run.findings["dma-refused"]


@pytest.mark.parametrize("severity, status", [
    ("CORRECTABLE", "OK"), ("NON_FATAL", "DEVICE_FAILED"), ("FATAL", "DEVICE_FAILED")])
def test_an_uncorrectable_link_error_ends_a_cards_flows(weft, severity, status):
    run = struck(weft, f'at: "20us" pcie_error {{ host: "a" severity: {severity} }}', WRITE)
    assert run.flow["status"] == status
