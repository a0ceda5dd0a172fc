"""Process hosts that are killed, frozen, switched off or cut off."""

import re
import time

import pytest

from processes import serve, two_hosts
from support import wait_until

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
RPING = ("--server", "exec rping -s", "--", "rping", "-c", "-a", "{a}")
WRITES = ("--pair", "--", "ib_write_bw", "-F", "-x", "3", "-n", "200", "-u", "10")
MIDWAY = 'packet { from: "b" nth: 100 }'


def run(weft, fault, *arguments):
    return weft("run", "--out", "out", "--fault", fault, *arguments)


def scenario(weft, a, b, *faults):
    return weft.write("run.txtpb", f"""
        host {{ name: "a" {a} }} host {{ name: "b" {b} }} switch {{ name: "s" }}
        link {{ between: ["a", "s"] }} link {{ between: ["b", "s"] }}
        {" ".join(f"fault {{ {fault} }}" for fault in faults)}""")


def endings(weft):
    return [(each["host"], each["status"], each["fault"]) for each in weft.report()["commands"]]


def exhausted(weft):
    return next(each for each in weft.report()["findings"] if each["kind"] == "retries-exhausted")


@pytest.mark.parametrize("clock", ["paced", "virtual"])
def test_the_kernel_disconnects_for_a_killed_program_which_is_not_judged(weft, clock):
    result = run(weft, f"{MIDWAY} kill_programs {{}}", "--clock", clock, *RPING).expect()
    assert "DISCONNECT EVENT" in result.out + result.err
    assert "was ended by fault 1, and is not judged" in result.err
    assert endings(weft)[1] == ("b", 137, "fault 1")
    assert '<skipped message="ended by fault 1"/>' in (weft.directory / "out/junit.xml").read_text()


def test_a_program_killed_under_its_peers_writes_is_not_blamed(weft):
    run(weft, f'{MIDWAY} kill_programs {{ host: "a" }}', *WRITES).expect(1)
    assert endings(weft) == [("a", 137, "fault 1"), ("b", 1, "")]
    assert weft.finding_kinds() <= {"injected-fault", "retries-exhausted", "unknown-qp"}


def test_no_process_escapes_by_forking_or_as_a_daemon(weft):
    fabric = serve(weft)
    log = weft.directory / "log"
    weft.write("hop", "echo >>log; setsid sh hop </dev/null >/dev/null 2>&1 &")
    weft("on", "a", "sh hop; sh hop").expect()

    def grows():
        size = log.stat().st_size
        time.sleep(0.1)
        return log.stat().st_size > size

    weft("ctl", "fault", 'freeze_programs { host: "a" }').expect()
    assert re.search(r"^a +frozen", weft("ctl", "status").out, re.MULTILINE)
    assert not grows()
    weft("ctl", "clear").expect()
    wait_until(grows, "the thaw")
    weft("ctl", "fault", 'kill_programs { host: "a" }').expect()
    wait_until(lambda: list(weft.processes()) == [fabric.popen.pid], "the end of the daemons")


@pytest.mark.parametrize("clock", ["paced", "virtual"])
def test_frozen_programs_go_on_after_the_duration(weft, clock):
    run(weft, f'{MIDWAY} duration: "300ms" freeze_programs {{}}', "--clock", clock, "--strict",
        "--set", "stall_after=1s", "--server", "rping -s -C 50", "--",
        *"rping -c -V -C 50 -a {a}".split()).expect()
    assert weft.report()["simulated_ns"] > 300e6


def test_the_card_of_a_frozen_host_answers_and_a_timeout_names_the_fault(weft):
    result = run(weft, f'{MIDWAY} freeze_programs {{ host: "a" }}', "--timeout", "2s", *WRITES)
    assert "fault 1 has frozen the programs of a" in result.expect(124).err
    assert weft.report()["counters"]["a.rx_write_requests"] == 200
    assert endings(weft)[0] == ("a", 137, "fault 1")


@pytest.mark.parametrize("action", ["freeze_programs", "power_off"])
def test_a_run_does_not_wait_for_a_host_that_will_not_return(weft, action):
    weft("run", scenario(weft, 'run { command: "sleep 100" }', 'run { command: "true" }',
                         f'at: "50ms" {action} {{ host: "a" }}'), "--out", "out").expect()
    assert endings(weft) == [("a", 137, "fault 1"), ("b", 0, "")]


def test_a_host_that_loses_power_says_nothing(weft):
    result = run(weft, f"{MIDWAY} power_off {{}}", *RPING).expect()
    assert "DISCONNECT" not in result.out + result.err
    assert weft.report()["commands"][0]["stopped"]


@pytest.mark.parametrize("trigger, options", [
    (MIDWAY, ()), (MIDWAY, ("--clock", "virtual")), ('at: "300ms"', ("--device", "ntb"))])
def test_power_returns_to_a_fresh_host_that_runs_its_programs_again(weft, trigger, options):
    client = "timeout 0.6 rping -c -a {a}; until rping -c -V -C 3 -a {a}; do sleep 0.05; done"
    hosts = f"""
        host {{ name: "a" run {{ command: "{BOOT_ID} >>boots; rping -s" background: true }} }}
        host {{ name: "b" run {{ command: "{client}" after_listening: "a" }} }}
        link {{ between: ["a", "b"] }}
        fault {{ {trigger} duration: "50ms" power_off {{ host: "a" }} }}"""
    weft("run", weft.write("run.txtpb", hosts), "--out", "out", *options).expect()
    assert [(host, fault) for host, _, fault in endings(weft)] == [
        ("a", "fault 1"), ("b", ""), ("a", "")]
    assert len(set((weft.directory / "boots").read_text().split())) == 2


@pytest.mark.parametrize("device", ["roce", "efa", "ntb"])
def test_a_device_that_was_out_while_its_host_booted_is_found_later(weft, device):
    serve(weft, "--device", device)
    weft("ctl", "fault", 'remove_device { host: "a" }').expect()
    weft("ctl", "fault", 'duration: "1ms" power_off { host: "a" }').expect()
    wait_until(lambda: weft("on", "a", "true").status == 0, "the boot")
    assert "PORT_ACTIVE" not in weft("on", "a", "ibv_devinfo").out
    weft("ctl", "clear").expect()
    wait_until(lambda: "PORT_ACTIVE" in weft("on", "a", "ibv_devinfo").out, "the device")


@pytest.mark.parametrize("device", ["roce", "efa"])
def test_weft_on_says_that_a_host_has_no_power(weft, device):
    serve(weft, "--device", device)
    waiter = weft.start("on", "a", "ibv_asyncwatch")
    waiter.wait_for("async event FD")
    weft("ctl", "fault", 'power_off { host: "a" }').expect()
    ended = waiter.wait().expect(137)
    assert "host a has no power" in ended.err and "FATAL" not in ended.out
    assert "host a has no power" in weft("on", "a", "true").expect(125).err
    assert re.search(r"^a +off .* down", weft("ctl", "status").out, re.MULTILINE)
    weft("ctl", "clear").expect()
    assert "PORT_ACTIVE" in weft("on", "a", "ibv_devinfo").expect().out


def test_a_host_can_be_off_from_the_start(weft):
    fault = 'from_power_on: true duration: "20ms" power_off { host: "a" }'
    run(weft, fault, "--strict", "--", "ibv_devinfo").expect()
    assert endings(weft) == [("a", 0, "")]


@pytest.mark.parametrize("middle", ["switch", "router"])
@pytest.mark.parametrize("direction, lost", [
    ("BOTH", "Its packets"), ("INBOUND", "Its packets"), ("OUTBOUND", "The answers")])
def test_a_partition_is_silent_and_named_as_the_cause(weft, middle, direction, lost):
    flow = 'flow { from: "b" to: "a" size: "4KiB" count: 1000 }'
    hosts = (weft.directory / two_hosts(weft, middle=middle)).read_text()
    # Another fault on the same link must not let packets through.
    run(weft, f'{MIDWAY} partition {{ hosts: "a" direction: {direction} }}',
        weft.write("run.txtpb", hosts + flow),
        "--fault", 'packet { link: ["a", "s"] } delay { by: "1ns" }').expect()
    assert exhausted(weft)["fault"] == "fault 1"
    assert f"{lost} are lost because fault 1 has partitioned" in exhausted(weft)["text"]
    assert weft.report()["counters"]["a.link_down_events_phy"] == 0


def test_hosts_on_one_side_reach_each_other_and_a_partition_heals(weft):
    hosts = "".join(f'host {{ name: "{name}" }} link {{ between: ["{name}", "s"] }}'
                    for name in "abc")
    flows = 'flow { from: "a" to: "b" } flow { from: "a" to: "c" } switch { name: "s" }'
    run(weft, 'duration: "1ms" partition { hosts: ["a", "b"] }',
        weft.write("run.txtpb", hosts + flows), "--strict").expect()
    near, far = weft.report()["flows"]
    assert near["completion_ns"] < 1e6 < far["completion_ns"]


@pytest.mark.parametrize("fault, words", [
    ('power_off { host: "a" }', "needs a process host or a guest"),
    ("kill_programs {}", "this action needs a host"),
    ("partition {}", "say which hosts"),
    ('partition { hosts: ["a", "b"] }', "none is left on the other side"),
    ('partition { hosts: "s" }', 'host "s"')])
def test_what_cannot_be_done_is_refused(weft, fault, words):
    assert words in weft("run", "back-to-back", "--fault", fault).expect(2).err
