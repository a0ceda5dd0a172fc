"""Series, slowdowns, the warm-up, and sweeps."""

import csv
import json
import statistics

import pytest

from simulated import Run
from support import open_mpi, wait_until

INCAST = ('star { hosts: 4 switch { pfc: true buffer: "4MB" } } '
          'traffic { pattern: INCAST size: "4MB" }')
SWEEP = ["sweep", "s.txtpb", "--set", "star.hosts=3,4", "--set", "traffic.size=1MB,2MB",
         "--seeds", "3"]


def rows(weft, name):
    with open(weft.directory / name) as file:
        return list(csv.DictReader(file))


def total(series, name, column):
    return sum(int(row[column]) for row in series if row["name"] == name)


def test_series_add_up_to_the_counters_and_change_nothing(weft):
    plain = Run(weft, INCAST)
    run = Run(weft, INCAST, "--series", "10us")
    assert run.flows == plain.flows
    series = rows(weft, "out/series.csv")
    assert total(series, "incast-1", "bytes") == 4_000_000
    assert total(series, "s>h0", "bytes") == run["h0.rx_bytes_phy"]
    assert total(series, "s>h0", "marks") == run["s.ecn_marked_packets"] > 0
    assert total(series, "s>h1", "pauses") == run["h1.rx_pause_ctrl_phy"] > 0
    assert total(series, "incast-0", "marks") == run["h1.rp_cnp_handled"]
    assert min(float(row["rate_gbps"]) for row in series if row["kind"] == "flow") < 40


def test_series_hold_what_is_chosen_after_the_warm_up(weft):
    Run(weft, INCAST + 'series { interval: "20us" port: "s>h0" flow: "incast-2" } warm_up: "100us"',
        "--set", "star.roce.congestion_control=DCTCP")
    series = rows(weft, "out/series.csv")
    assert {row["name"] for row in series} == {"s>h0", "incast-2"}
    assert series[0]["time_ns"] == "120000" and int(series[1]["window_bytes"]) > 4096
    assert 'did you mean "h0"' in weft("check", "scenario.txtpb", "--set",
                                       "series.port=s>h00").expect(2).err


@pytest.mark.parametrize("device, within", [("roce", 0.005), ("connectx_7", 0.005), ("efa", 0.15),
                                            ("ntb", 0.02)])
@pytest.mark.parametrize("flow", [
    'size: "8B"', 'size: "3kB" op: SEND', 'size: "100kB" op: READ', 'size: "30MB"',
    'size: "64B" count: 20000', 'size: "64B" count: 50 pingpong: true', 'size: "1MiB" qps: 4'])
def test_an_idle_flow_has_a_slowdown_of_one(weft, device, within, flow):
    run = Run(weft, f'flow {{ from: "a" to: "b" {flow} }}', "--device", device, status=0)
    # Jitter is no part of the ideal.
    jitter = 1500 / run.flow["ideal_ns"]
    assert 1 - within <= run.flow["slowdown"] <= 1 + within + jitter


def test_so_do_flows_of_many_sizes_that_seldom_meet(weft):
    run = Run(weft, 'fat_tree { k: 4 uplink_rate: "40G" } warm_up: "100ms" '
                    'traffic { pattern: POISSON '
                    'load: 0.0001 duration: "1s" size_shares: ["0 0", "10000 50", "300000 100"] }')
    late = [flow for flow in run.flows.values() if flow["start_ns"] >= 1e8]
    assert len(run.flows) > run.report["statistics"]["flows"] == len(late) > 100
    assert min(flow["slowdown"] for flow in late) > 0.97
    assert all(abs(one["slowdown"]["p50"] - 1) < 0.02 for one in run.report["statistics_by_size"])


def test_a_report_holds_the_settings_that_make_it_again(weft):
    run = Run(weft, INCAST, "--set", "star.hosts=3", "--seed", "9", "--device", "connectx_7")
    settings = run.report["settings"]
    assert Run(weft, settings["scenario"], *settings["options"]).report == run.report


def test_a_sweep_runs_the_grid_and_gives_means_and_deviations(weft):
    weft.write("s.txtpb", INCAST)
    assert "4, 2MB" in weft(*SWEEP).expect().out
    table = rows(weft, "swept/sweep.csv")
    assert [(row["star.hosts"], row["traffic.size"], row["seed"]) for row in table] == [
        (hosts, size, seed) for hosts in "34" for size in ("1MB", "2MB") for seed in "123"]
    times = [float(row["incast.completion_ns"]) for row in table[-3:]]
    assert float(table[-1]["incast.completion_ns.mean"]) == pytest.approx(statistics.mean(times))
    assert float(table[-1]["incast.completion_ns.deviation"]) == pytest.approx(
        statistics.stdev(times))
    alone = Run(weft, INCAST, "--set", "traffic.size=2MB", "--seed", "3")
    assert alone.report["traffic"][0]["completion_ns"] == times[-1]
    assert weft.leftovers() == []


def test_a_sweep_goes_on_after_an_interruption_but_not_from_stale_runs(weft):
    weft.write("flows.csv", "from,to,size\n0,1,1MB\n")
    weft.write("s.txtpb", 'traffic { file: "flows.csv" }')
    arguments = ["sweep", "s.txtpb", "--jobs", "1", "--set"]
    endless = weft.start(*arguments, "traffic.count=1,2,4000000000")
    endless.wait_for("2 of 3")
    wait_until(lambda: len(list(weft.directory.glob("swept/runs/*/log"))) == 3, "the last run")
    endless.interrupt()
    assert "goes on from here" in endless.wait().expect(130).err
    again = weft(*arguments, "traffic.count=1,2,3").expect()
    assert "2 of 3 runs are in swept already" in again.err
    weft.write("flows.csv", "from,to,size\n0,1,2MB\n")
    assert "already" not in weft(*arguments, "traffic.count=1,2,3").expect().err
    assert weft.leftovers() == []


def test_ranks_share_a_sweep_and_give_the_same_table(weft):
    weft.write("s.txtpb", INCAST)
    weft(*SWEEP, "--out", "one").expect()
    assert "6 of 6" in weft(*SWEEP, "--out", "two", launcher=open_mpi(2)).expect().err
    assert rows(weft, "two/sweep.csv") == rows(weft, "one/sweep.csv")


def test_a_sweep_refuses_mistakes_before_it_runs_and_reports_runs_that_fail(weft):
    weft.write("s.txtpb", INCAST)
    for options, words in [(["--set", "star.hosts=3,x"], "star.hosts=x"),
                           (["--set", "star.hosts=3,,4"], "each value once"),
                           (["--seeds", "many"], "seeds are a count"),
                           (["--seeds", "60000", "--set", "star.hosts=3,4"], "the limit is")]:
        assert words in weft("sweep", "s.txtpb", *options).expect(2).err
    assert not (weft.directory / "swept").exists()
    failing = weft("sweep", "s.txtpb", "--set", "star.hosts=3,4", "--expect",
                   'value: "traffic.incast.completion_ns" at_most: 950000')
    assert "1 of 2 runs failed" in failing.expect(1).err
    weft.write("swept/sweep.csv", "my,own\n")
    assert "not a file of a sweep" in weft("sweep", "s.txtpb").expect(2).err


def test_the_librarys_studies_show_what_their_papers_do(weft):
    def sweep(name, duration):
        weft("sweep", name, "--seeds", "1", "--set", f"traffic.duration={duration}", "--set",
             "warm_up=0", timeout=120).expect()
        return rows(weft, "swept/sweep.csv")

    dcqcn, hpcc = sweep("hpcc-vs-dcqcn", "10ms")
    assert float(hpcc["p99_queue_bytes"]) < float(dcqcn["p99_queue_bytes"]) / 5
    short = [json.loads((weft.directory / "swept" / row["run"] / "report.json").read_text())
             ["statistics_by_size"][1]["slowdown"]["p95"] for row in (dcqcn, hpcc)]
    assert short[1] < short[0] / 2
    irn, _, with_pfc, without = [float(row["mean_slowdown"]) for row in sweep("irn", "1ms")]
    assert irn < with_pfc < without
