"""The simulator's descriptors and memory: it gives them back, and says when they run out."""

import os
import pathlib
import re
import subprocess

import pytest

from processes import program, serve
from support import wait_until

PINGPONG = ["--pair", "--", *"ibv_rc_pingpong -g 3 -e -n 10".split()]
KINDS = ["context", "abandoned-objects", "async-file", "channel", "pd", "region", "address-handle",
         "srq", "qp", "rdma-cm", "netlink", "sysfs"]


def limited(weft, limit, *arguments):
    return subprocess.run(["prlimit", limit, weft.program, *arguments], cwd=weft.directory,
                          env=weft.environment, text=True, capture_output=True, timeout=120)


def own_lines(done):
    return [line for line in done.stderr.splitlines() if line.startswith("weft: ")]


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def heap_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("options", [[], ["--clock", "virtual", "--out", "out", "--capture"]])
def test_at_every_limit_a_run_passes_or_says_that_descriptors_ran_out(weft, options):
    for limit in range(4, 200):
        done = limited(weft, f"--nofile={limit}", "run", *options, *PINGPONG)
        assert not weft.leftovers(), limit
        if done.returncode == 0:
            assert limit > 10 and "iters in" in done.stdout
            return
        assert done.returncode == 125, (limit, done.stderr)
        assert set(own_lines(done)) == {
            f"weft: out of file descriptors: Weft itself has reached its limit of {limit} open "
            "files. Raise the limit (ulimit -n), or run fewer programs at once"}, done.stderr
    pytest.fail("no limit was high enough")


def test_the_report_does_not_blame_the_command(weft):
    script = "for i in $(seq 100); do ibv_asyncwatch & done; wait"
    done = limited(weft, "--nofile=64", "run", "--strict", "--out", "out", "--", "sh", "-c", script)
    assert done.returncode == 125
    report = weft.report()
    assert report["ended_by"] == "error" and report["commands"][0]["stopped"]
    assert not report["findings"]
    assert "out of file descriptors" in (weft.directory / "out/junit.xml").read_text()


def test_weft_on_and_explore_say_so_too(weft):
    serve(weft)
    for limit in range(4, 7):
        done = limited(weft, f"--nofile={limit}", "on", "a", "true")
        assert done.returncode == 125 and "out of file descriptors" in done.stderr
    for limit in [4, 8, 12, 24]:
        done = limited(weft, f"--nofile={limit}", "explore", *PINGPONG)
        assert done.returncode == 125 and "out of file descriptors" in done.stderr


def test_a_process_that_cannot_be_made_is_weft_s_failure_too(weft):
    done = subprocess.run(["strace", "-o", "/dev/null", "-e", "inject=clone:error=EAGAIN",
                           weft.program, "run", "--", "true"], env=weft.environment, text=True,
                          capture_output=True, timeout=60)
    assert done.returncode == 125 and done.stderr.startswith("weft: out of processes")


@pytest.mark.parametrize("mib", [80, 100, 120, 160, 240, 320])
def test_running_out_of_memory_is_said_plainly(weft, mib):
    scenario = weft.write("s.txtpb",
                          'star { hosts: 317 } traffic { pattern: ALL_TO_ALL size: "1B" }')
    done = limited(weft, f"--as={mib << 20}", "run", scenario, "--out", "out")
    assert done.returncode == 125
    assert {line[:19] for line in done.stderr.splitlines()} == {"weft: out of memory"}, done.stderr
    assert not list(weft.directory.glob("out/.*"))


@pytest.mark.parametrize("kind", KINDS)
def test_making_and_destroying_takes_no_more_descriptors_or_memory(weft, kind):
    rounds = "200" if kind in ["context", "abandoned-objects"] else "1500"
    with subprocess.Popen(["prlimit", "--nofile=64", weft.program, "run", "--out", "out", "--",
                           program("churn"), kind, rounds], cwd=weft.directory,
                          env=weft.environment, text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "done\n"
        before = heap_kib(process.pid)
        for _ in range(2):
            process.stdin.write("\n")
            assert process.stdout.readline() == "done\n"
        assert heap_kib(process.pid) - before < 256
    assert process.returncode == 0


@pytest.mark.parametrize("clock", ["paced", "virtual"])
def test_commands_of_weft_on_leave_nothing_in_the_fabric(weft, clock):
    pid = serve(weft, "--clock", clock).popen.pid

    def run_many():
        script = f"for i in $(seq 150); do {weft.program} on a -- ibv_devinfo || exit; done"
        subprocess.run(["sh", "-c", script], env=weft.environment, stdout=subprocess.DEVNULL,
                       check=True, timeout=300)

    run_many()
    before = descriptors(pid), heap_kib(pid)
    run_many()
    wait_until(lambda: descriptors(pid) <= before[0], "descriptors to be closed")
    assert heap_kib(pid) - before[1] < 256
