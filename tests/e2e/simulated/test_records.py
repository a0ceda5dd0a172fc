"""trace.json and the log of devices: what they hold, and that they change nothing."""

import collections
import json
import re

import pytest

from support import ROOT

WRITES = 'flow { name: "write" from: "a" to: "b" op: WRITE size: "16KiB" count: 5 depth: 1 }'
STAGES = ["fetch entry", "wait for turn", "read data", "wire and answer", "complete"]


def trace_of(weft, scenario, *options):
    weft("run", weft.write("traced.txtpb", scenario), "--out", "out", "--trace", *options).expect(0)
    return json.loads((weft.directory / "out/trace.json").read_text())["traceEvents"]


def requests_in(events):
    """Each request's events, which must nest and never go back in time."""
    requests = collections.defaultdict(list)
    for event in events:
        if event.get("cat") == "request":
            requests[event["id"]].append(event)
    for first, *stages, last in requests.values():
        assert (first["ph"], last["ph"], first["name"]) == ("b", "e", last["name"])
        assert [stage["ph"] for stage in stages] == ["b", "e"] * (len(stages) // 2)
        times = [event["ts"] for event in (first, *stages, last)]
        assert times == sorted(times)
    return list(requests.values())


@pytest.mark.parametrize("device", ["roce", "efa", "ntb"])
def test_a_trace_has_each_request_with_its_stages(weft, device):
    requests = requests_in(trace_of(weft, WRITES, "--device", device))
    assert len(requests) == 5
    latency = weft.report()["flows"][0]["latency_ns"]
    for first, *stages, last in requests:
        assert re.fullmatch("QP 0x[0-9a-f]+ RDMA_WRITE", first["name"])
        assert (first["args"]["bytes"], first["args"]["status"]) == (16384, "OK")
        names = [stage["name"] for stage in stages[::2]]
        assert names == [name for name in STAGES if name in names] and names[-2:] == STAGES[-2:]
        # The flow's own figure also has the host's time to post and to poll.
        assert 0.8 * latency["min"] < (last["ts"] - first["ts"]) * 1000 <= latency["max"]


def test_a_trace_shows_failures_packets_and_findings(weft):
    events = trace_of(weft, WRITES, "--fault", 'packet { from: "b" } drop {}')
    [[first, *_]] = requests_in(events)
    assert first["args"]["status"] == "RETRY_EXC_ERR"
    packets = [event for event in events if event.get("cat") == "packet" and event["pid"] == 1]
    assert len(packets) == weft.report()["counters"]["a.tx_packets_phy"]
    marks = {event["name"] for event in events if event.get("cat") == "finding"}
    assert marks == weft.finding_kinds()


def test_a_long_trace_is_cut_short_and_says_so(weft):
    scenario = weft.write("long.txtpb", 'flow { from: "a" to: "b" size: "8B" count: 20100 }')
    result = weft("run", scenario, "--out", "out", "--trace").expect(0)
    assert "holds only the first 20000" in result.err
    events = json.loads((weft.directory / "out/trace.json").read_text())["traceEvents"]
    assert len(requests_in(events)) == 20000


def test_recording_changes_nothing_and_repeats(weft):
    run = ("run", ROOT / "scenarios/library/lost-packet.txtpb")
    plain = weft(*run).expect(0)
    assert weft(*run, "--out", "light").expect(0).out == plain.out
    for out in ("one", "two"):
        assert weft(*run, "--out", out, "--trace", "--log", "all").expect(0).out == plain.out
    assert weft.report("light") == weft.report("one")
    for name in ("report.json", "report.html", "trace.json", "devices.log"):
        one, two = ((weft.directory / out / name).read_bytes() for out in ("one", "two"))
        assert one == two


@pytest.mark.parametrize("device, lines", [
    ("roce", [r"config +write 0x4 COMMAND = 0x0006 memory=1 bus_master=1",
              r"command +CREATE_QP type=RC pd=0x", r"command +CREATE_QP -> OK 0x",
              r"register +write BAR0\+0x\w+ UAR \d+ send doorbell queue=0x",
              r"descriptor QP 0x\w+ send WQE 0: RDMA_WRITE .* rkey=0x\w+ \[addr=0x\w+ len=16384 ",
              r"dma +read 16384 bytes at 0x\w+, payload",
              r"descriptor CQ 0x\w+ CQE 0: REQ queue="]),
    ("efa", [r"command +CREATE_QP type=SRD", r"register +write BAR4\+0x\w+ UAR \d+ send doorbell",
             r"descriptor QP 0x\w+ send entry: RDMA_WRITE .* len=16384 rkey=",
             r"descriptor CQ 0x\w+ completion: send .* status=OK"]),
    ("ntb", [r"register +write BAR0\+0x58 NTBCNTL = ", r"interrupt +vector \d",
             r"register +write BAR0\+0x86 DMACOUNT = ",
             r"descriptor at 0x\w+: size=\d+ source=0x"]),
])
def test_the_log_names_and_decodes_in_order(weft, device, lines):
    scenario = weft.write("logged.txtpb", WRITES)
    log = weft("run", scenario, "--device", device, "--log", "all").expect(0).err
    for line in lines:
        found = re.search(rf"^ *\d+\.\d{{9}} a/\w+ {line}", log, re.MULTILINE)
        assert found, line
        log = log[found.end():]


def test_the_log_is_filtered_and_has_findings_among_its_lines(weft):
    weft("run", "--out", "out", "--log", "command,interrupt", "--log-match", " b/.*_(QP|PD)",
         "--log-skip", "_PD", "--fault", 'command { host: "b" name: "CREATE_QP" } fail_command {}',
         "--pair", "--", "ibv_rc_pingpong", "-g", "3").expect(1)
    lines = (weft.directory / "out/devices.log").read_text().splitlines()
    logged = [line for line in lines if " finding " not in line]
    assert logged and all(re.search(r" b/mlx5_0 command +\w+_QP", line) for line in logged)
    assert any(re.search(r"CREATE_QP -> \w+_ERR", line) for line in logged)
    assert any("finding    injected-fault" in line for line in lines)


@pytest.mark.parametrize("options, words", [
    (["--log", "dma,regster"], '"register"'),
    (["--log", ""], "topic"),
    (["--log", "all", "--log-match", "("], '--log-match "("'),
    (["--log-skip", "x"], "need --log"),
    (["--trace"], "--trace needs --out"),
])
def test_a_wrong_call_is_explained(weft, options, words):
    assert words in weft("run", *options, "--", "true").expect(2).err
