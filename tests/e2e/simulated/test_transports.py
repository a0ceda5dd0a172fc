"""Congestion controls, selective repeat, and how switches spread, trim, mark and lose packets."""

import csv
import shutil
import subprocess

import pytest

from simulated import Run
from support import ROOT

CONTROLS = ["DCQCN", "DCTCP", "HPCC", "SWIFT", "NSCC"]
SELECTIVE = "loss_recovery: SELECTIVE_REPEAT"
GUIDE = ROOT / "docs/guide/congestion"


def check_incast(run):
    """Jain's index is near 1, and the link carries data for 85% of the time."""
    rates = [flow["gbps"] for flow in run.flows.values()]
    assert run.ok and sum(rates) ** 2 / (8 * sum(rate ** 2 for rate in rates)) > 0.98
    assert 8 * sum(flow["bytes"] for flow in run.flows.values()) / run.report["simulated_ns"] > 85


def two_leaves(card, switch, flows, more=""):
    return (f"leaf_spine {{ leaves: 2 spines: 4 hosts_per_leaf: 4 {more} roce {{ {card} }} "
            f"switch {{ {switch} }} }} {flows}")


@pytest.mark.parametrize("op", ["WRITE", "READ"])
@pytest.mark.parametrize("control", CONTROLS)
def test_an_incast_of_eight_is_fair_and_keeps_the_link_busy(weft, control, op):
    ends = 'from: "h%d" to: "h0"' if op == "WRITE" else 'to: "h%d" from: "h0"'
    flows = "".join(f'flow {{ {ends % host} op: {op} size: "16MiB" }}' for host in range(1, 9))
    run = Run(weft, f"star {{ hosts: 9 roce {{ congestion_control: {control} }} }} {flows}")
    check_incast(run)
    assert run["fabric.dropped_packets"] == 0
    assert control == "DCQCN" or run["s.peak_buffer_bytes"] < 1_500_000


def test_hpcc_keeps_the_queue_nearly_empty(weft):
    run = Run(weft, 'star { hosts: 9 roce { congestion_control: HPCC } } warm_up: "100us" '
                    'traffic { pattern: INCAST size: "4MB" }')
    assert next(one["bytes"] for one in run.report["queues"] if one["share"] >= 0.99) < 30_000


def test_the_guides_plug_in_builds_against_the_header_alone_and_shares_a_link(weft):
    subprocess.run(["clang++-19", "-std=c++20", "-O2", "-shared", "-fPIC", "-o", "timely.so",
                    f"-I{ROOT}/model/congestion/include", GUIDE / "timely.cc"],
                   cwd=weft.directory, check=True)
    shutil.copy(GUIDE / "timely.txtpb", weft.directory)
    weft("run", "timely.txtpb", "--out", "out", "--series", "1ms").expect()
    with open(weft.directory / "out/series.csv") as series:
        rates = [float(row["rate_gbps"]) for row in csv.DictReader(series) if row["kind"] == "flow"]
    assert max(rates[8:16]) < 50
    misspelt = weft("check", "timely.txtpb", "--set", "star.roce.plugin.parameter.0.name=bata")
    assert 'did you mean "beta"' in misspelt.expect(2).err
    missing = weft("check", "timely.txtpb", "--set", "star.roce.plugin.file=timely.txtpb")
    assert "cannot load the plug-in" in missing.expect(2).err


def test_with_selective_repeat_spraying_speeds_an_all_reduce_up(weft):
    def time(*settings):
        options = [word for one in settings for word in ("--set", "leaf_spine." + one)]
        weft("run", "ecmp-vs-spray", "--out", "out", *options).expect()
        return weft.report()["traffic"][0]["completion_ns"]

    assert time("roce.loss_recovery=SELECTIVE_REPEAT", "switch.load_balancing=SPRAY") < 0.7 * time()


@pytest.mark.parametrize("card, switch", [
    (SELECTIVE, "load_balancing: SPRAY"),
    (SELECTIVE, "load_balancing: ADAPTIVE"),
    (SELECTIVE + " entropy: RANDOM", ""),
    (SELECTIVE + " entropy: REPS", ""),
    ("", "load_balancing: FLOWLET")])
def test_four_flows_fill_four_paths(weft, card, switch):
    flows = "".join(f'flow {{ from: "h{i}" to: "h{i + 4}" size: "4MiB" verify: true }}'
                    for i in range(4))
    run = Run(weft, two_leaves(card, switch, flows), status=0)
    assert min(flow["gbps"] for flow in run.flows.values()) > 85
    assert (run["h4.rx_reordered_packets"] == 0) <= ("FLOWLET" in switch or "ADAPTIVE" in switch)


@pytest.mark.parametrize("card, switch", [
    ("entropy: REPS", ""), ("", "load_balancing: ADAPTIVE")])
def test_a_slow_path_is_avoided_where_blind_spraying_waits_for_it(weft, card, switch):
    def rate(card, switch):
        marks = ' ecn_min: "10kB" ecn_max: "40kB" ecn_probability: 1'
        text = two_leaves(f"{SELECTIVE} congestion_control: NSCC {card}", switch + marks,
                          'flow { from: "h0" to: "h4" size: "8MiB" } '
                          'link { between: ["leaf0", "spine0"] rate: "10G" }', 'delay: "1us"')
        return Run(weft, text, status=0).flow["gbps"]

    assert rate(card, switch) > 1.5 * rate("entropy: RANDOM", "")


@pytest.mark.parametrize("op", ["WRITE", "SEND", "READ"])
def test_trimming_turns_drops_into_prompt_repeats(weft, op):
    ends = 'to: "h%d" from: "h0"' if op == "READ" else 'from: "h%d" to: "h0"'
    flows = "".join(f'flow {{ {ends % host} op: {op} size: "256KiB" count: 4 verify: true }}'
                    for host in range(1, 9))
    run = Run(weft, f"star {{ hosts: 9 roce {{ {SELECTIVE} congestion_control: NSCC }} "
                    f'switch {{ trimming: true queue_limit: "40kB" }} }} {flows}', status=0)
    assert run["s.trimmed_packets"] == run["h0.rx_trimmed_packets"] > 0
    assert run["s.dropped_packets"] == 0 and run.report["simulated_ns"] < 800_000


def test_ecn_thresholds_can_scale_with_a_ports_rate(weft):
    def marks(switch):
        return Run(weft, f'star {{ hosts: 3 rate: "10G" switch {{ {switch} }} }} '
                         'traffic { pattern: INCAST size: "300kB" }')["s.ecn_marked_packets"]

    assert marks("") == 0 < marks('ecn_rate: "100G"')


def test_a_link_loses_frames_at_its_error_rate_and_is_named_if_it_loses_all(weft):
    text = (f'host {{ name: "a" roce {{ {SELECTIVE} }} }} host {{ name: "b" }} '
            'link { between: ["a", "b"] error_rate: %s } '
            'flow { from: "a" to: "b" size: "16MiB" verify: true }')
    run = Run(weft, text % 0.02, status=0)
    frames = run["a.tx_packets_phy"] + run["b.tx_packets_phy"]
    assert run["fabric.dropped_link_error"] == pytest.approx(0.02 * frames, rel=0.25)
    assert run.flow["gbps"] > 80
    assert "error_rate" in Run(weft, text % 1, status=1).findings["retries-exhausted"]
