"""weft explore, on a program with two planted bugs and on its mended twin."""

import json
import shlex
import shutil

import pytest

from support import ROOT, built, open_mpi

QUICKLY = ("--clock", "paced", "--jobs", 4, "--timeout", "3s")


def program(name):
    return built(f"tests/scenarios/explore/{name}_transfer")


def runs(weft, out="explored"):
    return json.loads((weft.directory / out / "explore.json").read_text())["runs"]


def test_it_finds_the_planted_bugs_and_their_replays_fail_again(weft):
    result = weft("explore", *QUICKLY, "--pair", "--", program("careless"), timeout=200).expect(1)

    bad = [run for run in runs(weft) if run["replay"]]
    crashes = [run for run in bad if run["verdict"] == "crashed"]
    hangs = [run for run in bad if run["verdict"] == "hung"]
    assert {run["detail"] for run in crashes} == {"SIGSEGV on a", "SIGSEGV on b"}
    assert all("CREATE_MKEY" in run["faults"][0] for run in crashes)
    assert any("link_down" in run["faults"][0] for run in hangs)
    assert all(run["repeats"] and len(run["faults"]) <= 2 for run in bad)
    # Runs that end at one place are shown once.
    assert all(run["stack"] for run in bad)
    places = {(run["detail"], *run["stack"]) for run in bad}
    commands = [line for line in result.out.splitlines() if "weft run" in line]
    assert len(commands) == len(places) < len(bad)
    for command, status in (commands[0], 139), (commands[-1], 124):
        replays = [weft.start(*shlex.split(command)[1:]) for _ in range(10)]
        assert [replay.wait().status for replay in replays] == [status] * 10
    assert not weft.leftovers()


def test_it_finds_none_in_the_mended_twin_and_two_ranks_agree_with_one(weft):
    call = ["explore", "--clock", "virtual", "--budget", "60", "--jobs", "2", "--pair", "--out"]
    alone = weft(*call, "one", "--", program("careful"), timeout=200).expect(0)
    assert "0 crashed, 0 hung" in alone.out
    assert {run["verdict"] for run in runs(weft, "one")} == {"passed", "failed"}
    assert any(len(run["faults"]) > 1 for run in runs(weft, "one"))

    together = weft(*call, "two", "--", program("careful"), launcher=open_mpi(2), timeout=200)
    assert together.expect(0).out == alone.out
    assert runs(weft, "two") == runs(weft, "one")
    assert [file.name for file in (weft.directory / "two").iterdir()] == ["explore.json"]


def test_a_program_that_waits_for_ever_for_a_failed_peer_has_hung(weft):
    # The second run pulls a's cable as it first answers b.
    result = weft("explore", "--clock", "virtual", "--jobs", 2, "--budget", 2, "--pair", "--",
                  *"ibv_rc_pingpong -g 3 -e -n 3".split()).expect(1)
    assert "hung: still running on b" in result.out
    replay = next(line for line in result.out.splitlines() if "weft run" in line).split()[1:]
    assert "waiting: b/mlx5_0 QP" in weft(*replay).expect(124).err


@pytest.mark.full
def test_a_mixture_is_shrunk_to_the_faults_that_matter(weft):
    # The script crashes once its own card has both timed out and been told of a gap.
    counters = "/sys/class/infiniband/mlx5_0/ports/1/hw_counters"
    script = (f"ibv_rc_pingpong -g 3 -n 3 -e {{a}} || exit; cd {counters};"
              "test $(cat packet_seq_err) = 0 || test $(cat roce_adp_retrans) = 0"
              " || kill -ABRT $$")
    weft("explore", "--jobs", 4, "--server", "ibv_rc_pingpong -g 3 -n 3 -e", "--timeout", "3s",
         "--", "sh", "-c", script, timeout=400).expect(1)
    crashes = [run for run in runs(weft) if run["verdict"] == "crashed"]
    assert crashes and all(len(run["faults"]) == 2 for run in crashes)


def test_it_judges_only_the_hosts_and_tries_only_the_kinds_that_are_chosen(weft):
    weft("explore", *QUICKLY, "--judge", "a", "--kinds", "fail_command", "--pair", "--",
         program("careless")).expect(1)
    assert all("fail_command" in fault for run in runs(weft) for fault in run["faults"])
    assert {run["detail"] for run in runs(weft) if run["replay"]} == {"SIGSEGV on a"}


def test_a_budget_limits_the_runs(weft):
    result = weft("explore", "--budget", 3, "--pair", "--", program("careful")).expect(0)
    assert len(runs(weft)) == 3
    assert "the budget covers 3 of" in result.err


def test_ctrl_c_keeps_the_results_so_far_and_leaves_nothing_behind(weft):
    process = weft.start("explore", "--budget", 2, "--pair", "--", program("careless"))
    process.wait_for("the budget covers")
    process.interrupt()
    assert "more were not run" in process.wait().expect(130).out
    assert not weft.leftovers()


@pytest.mark.parametrize("arguments, status, words", [
    (["--", "sh", "-c", "echo why; exit 3"], 3, "the run without faults did not pass"),
    (["--", "true"], 2, "the run used no device"),
    (["--jobs", "0", "--", "true"], 2, "--jobs takes a number from 1 to 256"),
    (["--budget", "soon", "--", "true"], 2, "--budget takes a number of runs"),
    (["--judge", "a,z", "--", "true"], 2, '--judge: unknown host "z"'),
    (["--kinds", "dorp", "--", "true"], 2, '--kinds: unknown action "dorp"'),
    (["--out", "/proc/none", "--", "true"], 2, "cannot write to /proc/none"),
])
def test_what_cannot_be_explored_is_refused(weft, arguments, status, words):
    assert words in weft("explore", *arguments).expect(status).err


def test_it_explores_the_device_that_was_chosen(weft):
    weft("explore", "--device", "efa", "--budget", 1, "--", "ibv_devinfo", "-d", "efa_0").expect(0)
    assert [run["struck"] for run in runs(weft)] == [True]


@pytest.mark.full
def test_a_kernel_that_meets_a_bug_on_an_error_path_has_crashed(weft):
    shutil.copytree(ROOT / "tests/e2e/module", weft.directory / "mine")
    script = "test -e /sys/class/infiniband/efa_0 || echo warn >/sys/module/dummy/*/mistake"
    weft("explore", "--probe", "--budget", 1, "--module", "mine", "--device", "efa",
         "--set", "host.b.kind=SIMULATED", "--", "bash", "-c", script, timeout=900).expect(1)
    [run] = runs(weft)
    assert run["verdict"] == "crashed" and "WARNING: CPU" in run["detail"] and run["repeats"]
