"""On the virtual clock, a seed gives real programs one run, and other seeds find their races."""

import hashlib
import json
import re
import shlex
import socket
import subprocess

import pytest

from processes import check_page, link_tree, program, shell
from support import ROOT
from versions import UCX_PERFTEST

VIRTUAL = ["--clock", "virtual"]
LOSS = ["--fault", "packet { probability: 0.02 } drop {}"]
PYTHON = "/usr/bin/python3"
MPIRUN = ("mpirun --allow-run-as-root --host h0,h1,h2,h3 --mca plm_rsh_agent weft-ssh "
          "--mca pml ucx -x UCX_TLS=rc_mlx5,ud_mlx5,self")
RUNS = {
    "pingpong": "--pair -- ibv_rc_pingpong -g 3 -s 64 -n 200",
    "latency": "--pair -- ib_write_lat -x 3 -F -n 100",
    "bandwidth": "--pair -- ib_send_bw -x 3 -F -n 50",
    "rping": "--server 'rping -s -C 20' -- rping -c -v -C 20 -a {a}",
    "libfabric": "--pair -- fi_pingpong -p verbs -e rdm -I 20 -S 1024",
    "ucx": f"--server '{UCX_PERFTEST} -d mlx5_0:1 -x rc_mlx5' -- {UCX_PERFTEST} {{a}} "
           "-d mlx5_0:1 -x rc_mlx5 -t am_lat -n 50 -w 5",
    "threads": "-- ./threads eight",
    "mpi": f"four.txtpb -- {MPIRUN} {PYTHON} {ROOT}/tests/programs/all_reduce.py",
    "failover": f"{ROOT}/docs/guide/failover/journal.txtpb",
}


def threads(weft, *arguments, case):
    return weft("run", *VIRTUAL, *arguments, "--", program("threads"), case)


def check_repeats(weft, name, times):
    """Two at once, so that each also loads the machine for the other."""
    weft.write("four.txtpb", "star { hosts: 4 }")
    (weft.directory / "threads").symlink_to(program("threads"))
    if name == "failover":
        subprocess.check_call(["cc", "-o", "journal", ROOT / "docs/guide/failover/journal.c",
                               "-lrdmacm", "-libverbs"], cwd=weft.directory)
    if name == "ucx":  # If built with Open MPI, it leaves directories that later runs find.
        weft("run", *VIRTUAL, *shlex.split(RUNS[name])).expect()
    results = set()
    for _ in range(times // 2):
        runs = {out: weft.start("run", *VIRTUAL, *LOSS, "--out", out, "--capture", "--events",
                                *shlex.split(RUNS[name])) for out in ("one", "two")}
        for out, run in runs.items():
            result = run.wait(timeout=200).expect()
            assert "injected-fault" in result.err or name == "threads"
            assert "not-reproducible" not in result.err
            files = [hashlib.sha256((weft.directory / out / file).read_bytes()).digest()
                     for file in ("report.json", "capture.pcapng", "events.log")]
            results.add((result.out, result.err, *files))
    assert len(results) == 1


@pytest.mark.parametrize("name", [name for name in RUNS if name != "mpi"])
def test_a_run_under_loss_repeats(weft, name):
    check_repeats(weft, name, 2)


@pytest.mark.full
@pytest.mark.parametrize("name", RUNS)
def test_twenty_runs_under_loss_repeat(weft, name):
    check_repeats(weft, name, 20)


def test_nothing_of_the_machine_leaks_in(weft):
    first, again, other = (threads(weft, "--seed", seed, case="leaks").expect().out.splitlines()
                           for seed in (1, 1, 2))
    assert first == again and "processors: 8 8" in first
    changed = {line.split(":")[0] for line in set(first) - set(other)}
    assert changed >= {"getrandom", "urandom", "random_device", "auxv", "ids", "thread"}


def test_the_scenario_chooses_the_processors(weft):
    script = "nproc; grep -c ^processor /proc/cpuinfo; taskset -c 2 nproc; date -u +%F"
    assert shell(weft, script, *VIRTUAL, "--set", "processors=3").split() == [
        "3", "3", "1", "2030-01-01"]


def test_a_process_is_found_by_the_id_that_it_sees(weft):
    script = "sleep 9 & sleep 1; cat /proc/$!/comm; ls /proc/$!/task; echo $!; kill $!"
    name, thread, process = shell(weft, script, *VIRTUAL).split()
    assert (name, thread) == ("sleep", process)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_threads_and_processes_meet_as_on_linux(weft, seed):
    native = subprocess.check_output([program("threads"), "meetings"], cwd=weft.directory,
                                     text=True)
    result = threads(weft, "--seed", seed, case="meetings").expect()
    assert result.out == native and "not-reproducible" not in result.err


def test_an_interpreter_with_threads_and_children_repeats(weft):
    script = weft.write("pool.py", """if True:
        import asyncio, multiprocessing, os, random, time, uuid
        asyncio.run(asyncio.sleep(100))
        def own(_): return os.getpid()
        with multiprocessing.Pool(3) as pool: print(pool.map(own, range(5)))
        print(random.random(), hash("a"), uuid.uuid4(), time.time())""")
    result = weft("run", "--twice", "--", PYTHON, script).expect()
    assert "the second run was the same" in result.err


def test_an_hour_of_waiting_is_skipped(weft):
    assert threads(weft, case="hour").expect().out.splitlines() == [
        "poll: 3600", "poll and clock: 3600", "spin: 3600"]


def test_the_search_for_spins_interrupts_no_call(weft):
    threads(weft, case="naps").expect()


def test_a_spin_with_a_narrow_counter_repeats(weft):
    assert "not-reproducible" not in threads(weft, "--twice", case="narrow-counter").expect().err


def test_one_with_a_wide_counter_runs_and_is_reported(weft):
    result = threads(weft, "--twice", "--out", "out", case="wide-counter").expect(1)
    assert "not-reproducible: a runs threads, which spins in a loop that changes a" in result.err
    assert "the second run differs, first at line" in result.err
    frames = weft.report()["remarks"][0]["stacks"][0]["frames"]
    assert any("CountLaps" in frame.get("function", "") for frame in frames)


@pytest.mark.parametrize("script, why", [
    ("{unlinked} >/dev/null", "starts a program that is static"),
    (f"{PYTHON} -c 'import socket; socket.socket(type=socket.SOCK_DGRAM)"
     '.sendto(b"", ("127.0.0.1", {port}))\'', "talks to the real machine")])
def test_what_cannot_repeat_is_reported(weft, script, why):
    with socket.socket(type=socket.SOCK_DGRAM) as outside:
        outside.bind(("127.0.0.1", 0))
        script = script.format(unlinked=program("unlinked"), port=outside.getsockname()[1])
        assert why in weft("run", *VIRTUAL, "--", "sh", "-c", script).expect().err


def test_a_hang_is_explained_at_the_simulated_timeout(weft):
    result = threads(weft, "--set", "simulated_timeout=1000s", case="deadlock").expect(124)
    assert "timed out after 1000 s of simulated time" in result.err and "Deadlock" in result.err


@pytest.mark.parametrize("race, verdict, late", [
    ("first-byte", "failed", "the end of a device's write"),
    ("lost-wakeup", "hung", "a thread"),
    pytest.param("late-receive", "failed", "a thread", marks=pytest.mark.full),
    pytest.param("same-slot", "failed", "a thread", marks=pytest.mark.full),
    pytest.param("reused-buffer", "failed", "a doorbell", marks=pytest.mark.full)])
def test_explore_finds_a_race_and_names_what_was_late(weft, race, verdict, late):
    command = ["--", program("races"), race]
    weft("run", *VIRTUAL, *command).expect()
    output = weft("explore", "--kinds", "schedule", "--budget", 300, *command,
                  timeout=200).expect(1).out
    found = json.loads((weft.directory / "explored/explore.json").read_text())["schedules"][-1]
    assert found["verdict"] == verdict and found["repeats"]
    assert len(found["delays"]) <= 3 and f"had {late}" in " ".join(found["delays"])
    replay = shlex.split(re.search(r"^  weft (run .*)", output, re.MULTILINE)[1])
    results = [weft(*replay) for _ in range(3)]
    assert results[0].status != 0 and results.count(results[0]) == len(results)


def test_the_guide_prints_what_it_says(weft):
    link_tree(weft)
    check_page(weft, "races")


def test_faults_are_explored_with_seeds_of_their_own(weft):
    weft("explore", *VIRTUAL, "--kinds", "link_down", "--budget", 2, "--pair", "--",
         "ibv_rc_pingpong", "-g", 3, "-n", 3).expect(1)
    runs = json.loads((weft.directory / "explored/explore.json").read_text())["runs"]
    assert len({run["seed"] for run in runs}) == 2
    assert all(run["repeats"] for run in runs if run["replay"])


def test_a_breakpoint_in_a_polling_loop_is_not_the_programs_fault(weft):
    weft.write("polls.c", """
        #include <stdio.h>
        #include <time.h>
        int looks;
        void look(void) { ++looks; }
        int main(void) {
          for (struct timespec now; looks < 300; look()) clock_gettime(CLOCK_MONOTONIC, &now);
          puts("all looked at");
        }""")
    subprocess.check_call(["cc", "-g", "-o", "polls", "polls.c"], cwd=weft.directory)
    session = "break look if looks == 200\ncontinue\nprint looks\ncontinue\nquit\n"
    result = weft("run", *VIRTUAL, "--gdb", "a:polls", "--", "./polls", input=session).expect()
    assert "= 200" in result.out and "all looked at" in result.out


def test_gdb_changes_nothing_and_stops_at_a_finding(weft):
    call = [*VIRTUAL, "--fault", "packet { nth: 30 } drop {}", "--pair", "--out", "out",
            "--capture", "--", "ib_write_lat", "-x", 3, "-F", "-n", 20]
    weft("run", *call).expect()
    plain = (weft.directory / "out/capture.pcapng").read_bytes()
    session = "set breakpoint pending on\ntbreak ibv_alloc_pd\ncontinue\nshell sleep 0.3\n" \
              "continue\nbacktrace\ncontinue\nquit\n"
    result = weft("run", "--gdb", "b:ib_write_lat", "--stop-at", "injected-fault", *call,
                  input=session).expect()
    assert "in ibv_alloc_pd" in result.out and "__libc_start_main" in result.out
    assert "stopping at injected-fault" in result.err
    assert (weft.directory / "out/capture.pcapng").read_bytes() == plain


@pytest.mark.parametrize("arguments, words", [
    ("run --twice --clock paced -- true", "--twice needs the virtual clock"),
    ("run --events --out out -- true", "--events needs --clock virtual"),
    ("run --clock virtual --stop-at stalled -- true", "--stop-at needs --gdb"),
    ("run --clock virtual --gdb c -- true", "process host"),
    ("run --clock virtual --gdb a --stop-at staled -- true", "stalled"),
    ("explore --clock paced --kinds schedule -- true", "--kinds schedule needs")])
def test_a_wrong_call_is_refused(weft, arguments, words):
    assert words in weft(*arguments.split()).expect(2).err
