"""Programs that read simulated time. What they print does not depend on the machine's speed."""

import re
import signal

import pytest

from processes import pair, program, serve, shell
from support import wait_until

VIRTUAL = ["--clock", "virtual"]
MILLISECOND = 1_000_000


def cable(weft, link="", card="roce {}", rest=""):
    hosts = "".join(f'host {{ name: "{name}" {card} }}' for name in "ab")
    return weft.write("cable.txtpb", f'{hosts} link {{ between: ["a", "b"] {link} }} {rest}')


def flow(weft, text, card="roce {}"):
    scenario = cable(weft, card=card, rest=f'flow {{ name: "f" from: "a" to: "b" {text} }}')
    weft("run", scenario, "--out", "out").expect()
    return weft.report()["flows"][0]


def perftest(weft, command, scenario):
    """The numbers of the client's row."""
    output = pair(weft, f"{command} -F -x 3", None, scenario, *VIRTUAL)
    row = re.search(r"^b\| +(\d+ +\d+ .*)", output, re.MULTILINE)[1]
    return [float(word) for word in row.split()]


def microseconds(weft, command, scenario):
    return perftest(weft, f"{command} -n 100", scenario)[4]


def gbps(weft, size, scenario, count=500):
    return perftest(weft, f"ib_write_bw --report_gbits -s {size} -n {count}", scenario)[3]


def measure(weft, case):
    output = weft("run", *VIRTUAL, "--", program("clocks"), case).expect().out
    return {what: int(time) for what, time in (line.split(": ") for line in output.splitlines())}


@pytest.mark.parametrize("command, like", [
    ("ib_write_lat", 'op: WRITE size: "2B"'),
    ("ib_send_lat", 'op: SEND size: "2B"'),
    ("ib_send_lat -e -s 4096", 'op: SEND size: "4KiB"'),
    ("ib_read_lat", 'op: READ size: "2B"'),
])
def test_latency_is_that_of_the_flow(weft, command, like):
    expected = flow(weft, f"{like} count: 100 pingpong: true")["latency_ns"]["p50"] / 1000
    assert microseconds(weft, command, cable(weft)) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("size, count", [(64, 2000), (65536, 500)])
def test_bandwidth_is_that_of_the_flow(weft, size, count):
    expected = flow(weft, f'op: WRITE size: "{size}B" count: {count} depth: 128')["gbps"]
    assert gbps(weft, size, cable(weft), count) == pytest.approx(expected, rel=0.1)


def test_a_thread_that_an_event_wakes_reads_the_time_of_that_event(weft):
    least, most = perftest(weft, "ib_read_lat -e -n 300", cable(weft))[2:4]
    assert least == pytest.approx(most, rel=0.05)


def test_libfabric_on_efa(weft):
    card = "efa {}"
    like = flow(weft, 'op: SEND size: "64B" count: 50 pingpong: true', card)
    expected = like["latency_ns"]["p50"]
    output = pair(weft, "fi_pingpong -p efa -I 50 -S 64", None, cable(weft, card=card), *VIRTUAL)
    printed = re.search(r"^b\| 64 .* (\S+) +\S+$", output, re.MULTILINE)[1]
    assert float(printed) == pytest.approx(expected / 1000, rel=0.1)


def test_the_link_shows(weft):
    near, far = (microseconds(weft, "ib_write_lat", cable(weft, f'delay: "{delay}"'))
                 for delay in ["10ns", "5010ns"])
    assert far - near == pytest.approx(5, abs=0.05)
    assert gbps(weft, 65536, cable(weft, 'rate: "25Gb/s"'), 200) == pytest.approx(24.5, rel=0.02)


@pytest.mark.full
def test_an_incast_shows(weft):
    """Three flows and the benchmark share the link between two switches."""
    def attach(names, switch):
        return "".join(f'host {{ name: "{name}" roce {{}} }} '
                       f'link {{ between: ["{name}", "{switch}"] }}'
                       for name in names) + f'switch {{ name: "{switch}" pfc: true }}'

    flows = "".join(f'flow {{ name: "{name}" from: "{name}" to: "z" op: WRITE size: "1MiB" '
                    "count: 100000 }" for name in "cde")
    fabric = f'{attach("az", "s")} {attach("bcde", "t")} {flows} link {{ between: ["s", "t"] }}'
    # Under DCQCN, one that joins late keeps more than a quarter.
    weft("run", "--out", "out", weft.write("flow.txtpb", fabric + """until { time: "240ms" }
        flow { name: "b" from: "b" to: "a" op: WRITE size: "64KiB" count: 500 start: "220ms" }"""))
    late = weft.report()["flows"][-1]["gbps"]
    scenario = weft.write("incast.txtpb", fabric + "flows_in_background: true")
    assert late < 98 / 3 and gbps(weft, 65536, scenario) == pytest.approx(late, rel=0.15)


def test_every_wait_takes_its_time(weft):
    times = measure(weft, "waits")
    assert len(times) == 15
    assert times == pytest.approx(dict.fromkeys(times, 20 * MILLISECOND), abs=5000)


def test_threads_and_children_share_one_clock(weft):
    assert 0 < measure(weft, "order")["all readings"] < MILLISECOND


def test_computing_is_free(weft):
    times = measure(weft, "computing")
    assert times["computing"] == times["after a long verb"] < 100


def test_a_program_keeps_its_own_faults(weft):
    assert "fault" in measure(weft, "fault")
    for crash in ["kill -SEGV $$", "exec python3 -c 'import ctypes; ctypes.string_at(0)'"]:
        weft("run", *VIRTUAL, "--", "sh", "-c", crash).expect(128 + signal.SIGSEGV)


def test_every_way_to_await_a_write_sees_it_on_time(weft):
    times = measure(weft, "arrivals")
    for way in ["memory and counter", "memory and clock"]:
        assert times[way] == pytest.approx(times["memory"], abs=150), times
    for way in ["poll and clock", "poll in another thread", "event"]:
        assert times[way] == pytest.approx(times["poll"], abs=150), times
    assert 500 < times["memory"] < 3000 and 500 < times["poll"] < 3000


def test_the_card_keeps_the_same_time(weft):
    times = measure(weft, "stamps")
    assert 0 < times["polled"] - times["stamped"] < 1000 < times["polled"]
    assert times["card"] == pytest.approx(MILLISECOND, abs=100)


def test_a_poller_lets_others_into_its_lock(weft):
    assert measure(weft, "shared-lock")["ten writes"] < 100_000


def test_a_long_sleep_is_skipped(weft):
    script = "date +%s; sleep 3600; timeout 600 sleep 9999 || date +%s"
    start, end = shell(weft, script, *VIRTUAL).split()
    assert int(end) - int(start) in (4200, 4201)


def test_a_wait_for_the_outside_is_not(weft):
    """Its timeout would be over at once if time jumped."""
    run = weft.start("run", *VIRTUAL, "--", "sh", "-c",
                     "mkfifo door; echo waiting; timeout 3600 cat door")
    run.wait_for("waiting")
    with pytest.raises(AssertionError, match="still waiting"):
        wait_until(lambda: not run.running, "its end", timeout=0.3)
    (weft.directory / "door").write_text("knock")
    assert run.wait().expect().out.endswith("knock")


def test_a_served_fabric(weft):
    serve(weft, *VIRTUAL)
    output = weft("on", "a", "--", program("clocks"), "computing").expect().out
    assert int(output.split()[-1]) < 100


def test_connections_and_threads(weft):
    output = pair(weft, "rping -s -C 10", "rping -c -v -C 10 -a {a}", *VIRTUAL)
    assert output.count("b| ping data: rdma-ping-") == 10
    assert weft.leftovers() == []


def test_nothing_outlives_a_killed_simulator(weft):
    run = weft.start("run", *VIRTUAL, "--pair", "--", "sh", "-c",
                     'echo started; exec ib_write_lat -F -x 3 -n 1000000 "$@"', "sh")
    run.wait_for("b| started")
    run.popen.kill()
    wait_until(lambda: not weft.processes(), "its programs to end")
