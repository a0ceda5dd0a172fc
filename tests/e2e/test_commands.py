"""How weft run, serve, on and ctl treat programs. The programs here need no device."""

import json
import os
import pty
import re
import shlex
import signal
import socket
import struct
import subprocess

import pytest

from support import ROOT, wait_until

# Takes one connection, and then does what follows.
LISTEN = "nc -l 7000 </dev/null"
CONNECT = "nc -z {a} 7000"


def hosts(**runs):
    return "".join(f'host {{ name: "{name}" {run} }}' for name, run in runs.items())


def statuses(weft):
    return [(one["host"], one["status"], one["stopped"]) for one in weft.report()["commands"]]


def serve(weft, *options):
    process = weft.start("serve", *options)
    process.wait_for("is ready")
    return process


def test_a_lone_commands_streams_and_status_pass_through(weft):
    result = weft("run", "--", "sh", "-c", "cat; printf e >&2; exit 7", input=b"\xff\0in").expect(7)
    assert (result.out, result.err) == ("\udcff\0in", "e")
    assert weft.leftovers() == []


def test_statuses_are_those_of_a_shell(weft):
    assert "command not found" in weft("run", "--", "no-such-program").expect(127).err
    weft("run", "--", "sh", "-c", "kill -SEGV $$").expect(139)


def test_arguments_arrive_unchanged_but_for_addresses(weft):
    same = ["", "a b", "'\"$x", "--", "--help", "${a}", "{c}", "{s}", "{a", "{ a }"]
    result = weft("run", "--", "printf", "%s\n", *same, "{{a}:{b}}").expect()
    assert result.out.split("\n")[:-1] == [*same, "{198.18.0.1:198.18.0.2}"]


def test_with_several_commands_each_line_names_its_host(weft):
    result = weft("run", "--out", "out", "--server", f"printf 'one\ntw'; {LISTEN}; printf o", "--",
                  "sh", "-c", f"cat >&2; {CONNECT} 2>/dev/null", input="in\n").expect()
    assert (result.out, result.err) == ("a| one\na| two\n", "b| in\n")
    assert statuses(weft) == [("a", 0, False), ("b", 0, False)]
    assert weft.report()["commands"][1]["command"] == (
        "sh -c 'cat >&2; nc -z 198.18.0.1 7000 2>/dev/null'")


def test_on_a_terminal_programs_hold_no_lines_back(weft):
    master, slave = pty.openpty()
    subprocess.run([weft.program, "run", "--server", LISTEN, "--", "sh", "-c",
                    f"test -t 1 && echo terminal; {CONNECT}"],
                   env=weft.environment, stdin=subprocess.DEVNULL, stdout=slave, check=True)
    assert os.read(master, 100) == b"b| terminal\r\n"
    os.close(master)
    os.close(slave)


def test_a_reader_that_leaves_ends_the_writer(weft):
    command = f"{weft.program} run --timeout 20 --server '{LISTEN}' -- yes | head -1"
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], env=weft.environment,
                          stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.stdout, done.returncode) == (b"b| y\n", 128 + signal.SIGPIPE)


def test_a_pairs_client_gets_the_servers_address(weft):
    script = f'if [ $# = 0 ]; then {LISTEN}; else echo "$WEFT_HOST $1"; nc -z $1 7000; fi'
    assert weft("run", "--pair", "--", "sh", "-c", script, "sh").expect().out == "b| b 198.18.0.1\n"


def test_a_server_that_outlives_its_client_is_stopped(weft):
    weft("run", "--out", "out", "--server", "exec nc -kl 7000", "--", *CONNECT.split()).expect()
    assert statuses(weft) == [("a", 143, True), ("b", 0, False)]
    assert weft.leftovers() == []


@pytest.mark.parametrize("server, status, words", [
    ("exit 5", 5, "ended with status 5"),
    ("true", 1, "never started"),
    (f"{LISTEN}; exit 6", 6, "ended with status 6"),
])
def test_a_server_that_dies_early_fails_the_run(weft, server, status, words):
    result = weft("run", "--out", "out", "--server", server, "--",
                  "sh", "-c", f"{CONNECT}; sleep 100").expect(status)
    assert words in result.err
    assert weft.report()["ended_by"] == "failure"


def test_ready_waits_for_a_daemon(weft):
    result = weft("run", "--server", "(sleep 0.2; echo $WEFT_HOST >up; exec sleep 100) &",
                  "--ready", 'grep -x "$WEFT_HOST" up', "--", "cat", "up").expect()
    assert result.out == "b| a\n"
    assert weft.leftovers() == []


def test_the_first_failure_gives_the_status(weft):
    text = hosts(a='run { command: "exit 3" start: "1s" }',
                 b='run { command: "exit 4" } run { command: "exit 5" status: 5 }',
                 c='run { command: "exit 6" background: true }',
                 d='run { command: "exec sleep 100" background: true }')
    weft("run", weft.write("s.txtpb", text), "--out", "out").expect(4)
    assert statuses(weft) == [("b", 4, False), ("b", 5, False), ("c", 6, False), ("d", 143, True),
                              ("a", 3, False)]


def test_a_timeout_kills_a_program_that_will_not_stop(weft):
    weft("run", "--timeout", "1s", "--out", "out", "--",
         "sh", "-c", "trap '' TERM; setsid sleep 100 & sleep 100").expect(124)
    assert statuses(weft) == [("a", 137, True)]
    assert weft.leftovers() == []


def test_ctrl_c_reaches_the_program_and_leaves_nothing(weft):
    process = weft.start("run", "--out", "out", "--", "sh", "-c",
                         "trap 'echo bye; exit' INT; sleep 100 & echo up; wait")
    process.wait_for("up")
    process.interrupt()
    assert process.wait().expect(130).out == "up\nbye\n"
    assert weft.report()["ended_by"] == "signal"
    assert weft.leftovers() == []


def test_strict_wants_a_device_opened(weft):
    assert "no-device-opened" in weft("run", "--strict", "--", "true").expect(1).err
    weft("run", "--strict", "--", "ibv_devinfo").expect()
    weft("run", "--strict", "--", weft.program, "on", "b", "ibv_devinfo").expect()


def test_flows_and_programs_share_a_fabric(weft):
    text = 'star { hosts: 3 } flow { from: "h0" to: "h1" start: "50ms" }'
    result = weft("run", weft.write("s.txtpb", text), "--", "sh", "-c", "echo $WEFT_HOST").expect()
    assert re.match(r"h2\nflow .*\nflow0 +h0 +h1 +OK", result.out)


def test_the_cable_is_pulled_under_real_programs(weft):
    weft("run", ROOT / "scenarios/library/cable-pulled.txtpb", "--out", "out").expect()
    assert weft.report()["ended_by"] == "until"


class TestServedFabric:
    @pytest.fixture(scope="class")
    def weft(self, module_weft):
        serve(module_weft)
        return module_weft

    def test_on_passes_everything_through(self, weft):
        script = "cat; echo $WEFT_HOST $X $PWD {a}; exit 9"
        result = weft("on", "198.18.0.2", "--", "sh", "-c", script,
                      input="in ", env={"X": "x"}).expect(9)
        assert result.out == f"in b x {weft.directory} 198.18.0.1\n"

    def test_on_stands_in_for_ssh(self, weft):
        result = weft("on", "-xn", "-o", "BatchMode=yes", "-p22", "root@b", "-l", "me",
                      "cat;", "echo", "-n", "$WEFT_HOST", input="unread").expect()
        assert result.out == "b"
        assert weft("on", "a", input="echo from a script").expect().out == "from a script\n"

    def test_a_program_can_call_on_itself(self, weft):
        assert weft("on", "a", "--", weft.program, "on", "b", "hostname").expect().out == "b\n"

    def test_on_passes_signals_and_its_death_kills_the_program(self, weft):
        for number, status in (signal.SIGTERM, 3), (signal.SIGKILL, -signal.SIGKILL):
            client = weft.start("on", "a", "trap 'kill $!; exit 3' TERM; sleep 77 & echo up; wait")
            client.wait_for("up")
            client.popen.send_signal(number)
            client.wait().expect(status)
            wait_until(lambda: "sleep 77" not in str(weft.processes()), "its end")

    def test_mistakes_leave_the_fabric_up(self, weft):
        assert 'did you mean "b"' in weft("on", "bb", "true").expect(2).err
        assert 'did you mean "drop"' in weft("ctl", "fault", "drp {}").expect(2).err
        assert "no counter" in weft("ctl", "counters", "x").expect(2).err
        assert "already running" in weft("serve", "--fabric", "weft").expect(2).err
        weft("on", "a", "true").expect()

    def test_ctl_injects_and_clears_a_fault(self, weft):
        weft("ctl", "fault", 'link_down { between: ["b", "s"] }').expect()
        status = weft("ctl", "status").expect().out
        assert re.search(r"^b +process +198.18.0.2 +down", status, re.MULTILINE), status
        assert "fired 1" in status
        assert weft("ctl", "counters", "b.link_down").expect().out == "b.link_down_events_phy 1\n"
        weft("ctl", "clear").expect()
        assert re.search(r"^b .* 100 Gb/s", weft("ctl", "status").out, re.MULTILINE)


def test_fabrics_are_chosen_by_name_and_end_cleanly(weft):
    one, two = serve(weft, "--fabric", "one", "--out", "out"), serve(weft, "--fabric", "two")
    assert "several fabrics are running (one, two)" in weft("ctl", "status").expect(2).err
    assert weft("ctl", "status", env={"WEFT_FABRIC": "two"}).out.startswith("fabric two: ready")
    client = weft.start("on", "--fabric", "one", "a", "echo up; sleep 100")
    client.wait_for("up")
    weft("ctl", "stop", "--fabric=one").expect()
    two.interrupt()
    assert "the fabric has ended" in client.wait().expect(137).err
    one.wait().expect()
    two.wait().expect()
    assert weft.report()["counters"]["a.packet_seq_err"] == 0
    assert weft.leftovers() == []


def attach(served):
    """Says hello to host a's card as QEMU would. Returns the connection and the reply."""
    name, *arguments = shlex.split(served.out.splitlines()[0])
    assert name == "a:"
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    client.connect(json.loads(arguments[-1])["socket"]["path"])
    version = struct.pack("<HH", 0, 1) + b"{}\0"
    try:
        client.sendall(struct.pack("<HHIII", 7, 1, 16 + len(version), 0, 0) + version)
        return client, client.recv(1000)
    except ConnectionError:
        return client, b""


def test_a_vm_that_comes_first_gets_the_card(weft):
    served = serve(weft)
    weft("ctl", "fault", "packet {} drop {}").expect()
    client, reply = attach(served)
    with client:
        assert struct.unpack_from("<HH", reply) == (7, 1)
        status = weft("ctl", "status").out
        assert re.search(r"^a +attached +198.18.0.1", status, re.MULTILINE) and "drop" in status
        assert "cannot run a program there" in weft("on", "b", "true").expect(2).err
    served.stop()
    assert weft.leftovers() == []


def test_a_vm_that_comes_after_a_program_is_refused(weft):
    served = serve(weft)
    weft("on", "a", "true").expect()
    client, reply = attach(served)
    client.close()
    assert reply == b""
    served.wait_for("a virtual machine cannot attach to a")
