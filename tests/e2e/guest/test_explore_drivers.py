"""weft explore --vm: faults in a driver's probe and removal."""

import json
import os
import re
import shlex
import shutil
import signal
import time

import pytest

from guests import PATIENCE
from support import ROOT, wait_until

LAST_STEP = "  if (error) postcard_remove(client, ntb);\n"


def runs(weft):
    return json.loads((weft.directory / "explored/explore.json").read_text())["runs"]


def verdicts_of_commands(weft):
    assert all(run["struck"] for run in runs(weft))
    return {run["faults"][0].split('"')[3]: run["verdict"] for run in runs(weft)}


def explore_postcard(weft, changes, *options):
    """The tutorial's driver, with each key of `changes` replaced by its value."""
    shutil.copytree(ROOT / "docs/guide/tutorial", weft.directory / "postcard")
    source = (weft.directory / "postcard/postcard.c").read_text()
    for old, new in changes.items():
        assert old in source
        source = source.replace(old, new)
    weft.write("postcard/postcard.c", source)
    return weft("explore", "postcard/loop.txtpb", "--module", "postcard", "--kernel", "debug",
                "--kinds", "fail_allocation", *options, timeout=40 * PATIENCE)


def test_several_commands_fail_in_one_guest(weft):
    result = weft("explore", "--vm", "--device", "efa", "--kinds", "fail_command", "--budget", 4,
                  timeout=8 * PATIENCE).expect(0)
    assert "4 runs" in result.out and "0 crashed, 0 hung" in result.out
    verdicts = verdicts_of_commands(weft)
    # A probe gives up without its queue of events, and a removal goes on whatever happens.
    assert (verdicts["CREATE_EQ"], verdicts["DESTROY_EQ"]) == ("failed", "passed")
    assert weft.leftovers() == []


@pytest.mark.full
def test_a_slow_boot_is_no_hang_of_the_driver(weft):
    def started(program):
        return [pid for pid, command in weft.processes().items() if program in command]

    explorer = weft.start("explore", "--vm", "--device", "efa", "--kinds", "fail_command",
                          "--budget", 1, "--timeout", "60s")
    wait_until(lambda: started(" serve "), "the shared boot", 8 * PATIENCE)
    [qemu] = wait_until(lambda: started("-name guest=a "), "its QEMU", PATIENCE)
    os.kill(qemu, signal.SIGSTOP)
    time.sleep(61)
    os.kill(qemu, signal.SIGCONT)
    explorer.wait(4 * PATIENCE).expect(0)
    assert [run["verdict"] for run in runs(weft)] == ["failed"]


@pytest.mark.full
def test_each_command_and_interrupt_of_a_stock_driver_fails_in_turn(weft):
    result = weft("explore", "--vm", "--device", "efa", timeout=30 * PATIENCE).expect(0)
    assert "0 crashed, 0 hung" in result.out and all(run["struck"] for run in runs(weft))
    assert sum("lose_interrupt" in run["faults"][0] for run in runs(weft)) > 1


@pytest.mark.full
def test_a_sound_driver_survives_each_allocation(weft):
    explore_postcard(weft, {}).expect(0)
    assert [run["allocation"] for run in runs(weft)] == list(range(1, len(runs(weft)) + 1))
    assert all(run["struck"] for run in runs(weft)) and runs(weft)[0]["verdict"] == "failed"


@pytest.mark.full
def test_memory_that_an_error_path_loses_is_a_leak(weft):
    result = explore_postcard(weft, {
        "  int error;\n\n  if (!card) return -ENOMEM;\n":
        "  char* volatile note = kzalloc(100, GFP_KERNEL);\n  int error;\n\n"
        "  if (!card) return -ENOMEM;\n  kfree(note);\n"}, "--budget", 2).expect(1)
    assert [run["verdict"] for run in runs(weft)] == ["leaked", "passed"]
    assert re.search(r"postcard_probe \[postcard\] at postcard/postcard.c:85", result.out)
    replay = shlex.split(re.search("^  weft (.*)", result.out, re.MULTILINE)[1])
    assert "kernel-leak" in weft(*replay, timeout=5 * PATIENCE).expect(1).err


@pytest.mark.full
def test_a_dma_buffer_that_an_error_path_keeps_is_a_leak(weft):
    result = explore_postcard(weft, {LAST_STEP: "  if (error) card->inbox = NULL;\n" + LAST_STEP},
                              "--budget", 2).expect(1)
    assert "leaked: DMA mappings that the driver left behind: 1" in result.out


@pytest.mark.full
def test_an_error_path_that_waits_for_ever_has_hung(weft):
    wait = "  if (error) wait_for_completion(&card->received);\n"
    result = explore_postcard(weft, {LAST_STEP: wait + LAST_STEP}, "--budget", 2, "--timeout",
                              f"{PATIENCE}s").expect(1)
    assert re.search(r"hung: the driver did not return\n.*postcard_probe", result.out, re.DOTALL)
