"""Each planted bug is named with its source lines, and no sound habit raises an alarm."""

import re
import subprocess

import pytest

from processes import newest, program
from support import ROOT

SOURCES = ROOT / "tests/programs"
ALL, RC, ROCE = ["roce", "efa", "ntb"], ["roce", "ntb"], ["roce"]
CHANGED, FREED = "buffer-changed-in-flight", "buffer-freed-in-flight"

# The finding, and the devices that can do what the story needs.
BUGS = {
    "SendChanged": (CHANGED, ALL),
    "SendChangedAfterItWasRead": (CHANGED, ALL),
    "OneByteOfALargeWriteChanged": (CHANGED, RC),
    "SecondSegmentChanged": (CHANGED, ALL),
    "UnsignalledWriteChanged": (CHANGED, RC),
    "OneBufferForAllMessages": (CHANGED, ALL),
    "SendFreed": (FREED, ALL),
    "ReceiveFreedAndItsMemoryReused": (FREED, ALL),
    "ReadFreed": (FREED, ALL),
    "VectorGrows": (FREED, ALL),
    "SendReallocated": (FREED, ALL),
    "SendUnmapped": (FREED, ALL),
    "SendDeregistered": (FREED, ALL),
    "ReceiveDeregistered": (FREED, ALL),
    "SendLeavesTheStack": (FREED, ALL),
    "PeerWritesToFreedMemory": (FREED, RC),
    "CacheMissesARemapping": ("stale-registration", ALL),
    "CacheMissesADiscard": ("stale-registration", ALL),
    "PeerWritesToUnmappedMemory": ("stale-registration", RC),
    "SendsWhatAReadIsFetching": ("unordered-requests", ALL),
    "FencesInlineData": ("unordered-requests", RC),
    "OverwritesWhatAReadIsReading": ("unordered-requests", RC),
    "LeavesARegion": ("left-at-exit", ALL),
    "UsesADeregisteredKey": ("bad-lkey", ROCE),
    "ReadsPastThePeersRegion": ("bad-rkey", ROCE),
    "ForgetsLocalWrite": ("call-refused", ALL),
    "AsksForAHugeQp": ("call-refused", ROCE),
    "FreesABusyPd": ("call-refused", ALL),
    "PostsTooMuchInline": ("call-refused", RC),
}
WITH_ADDRESS_SANITIZER = {
    "ReceiveUsedEarly": "read-before-completion",
    "ReadUsedEarly": "read-before-completion",
    "SendChanged": CHANGED,
    "ReceiveFreedAndItsMemoryReused": FREED,
}
HABITS = {
    "ReusesAfterTheCompletion": ALL, "ReusesInlineData": ALL, "ReceivesShortMessages": ALL,
    "TakesAnAnswerAsACompletion": RC, "TakesAWriteAsACompletion": RC,
    "LetsThePeerWriteToASendBuffer": RC, "SendsAndReceivesInOneBuffer": ALL,
    "FencesTheSendOfARead": RC, "PollsTheBufferOfARead": RC, "PollsTheBufferOfASignalledRead": ALL,
    "FreesItsReceivesAndThenItsQp": ALL, "UsesItsReceivesAfterItsQp": ALL,
    "CachesARegistration": ALL, "SendsFromALiveFrame": ALL, "Forks": ALL,
    "CleansUpInASignalHandler": ALL, "TriesEverSmallerQps": ROCE,
}


@pytest.fixture(scope="module")
def with_asan(tmp_path_factory):
    """Built by another compiler, and optimised."""
    binary = tmp_path_factory.mktemp("asan") / "planted"
    subprocess.run(["g++", "-std=c++20", "-g", "-O1", "-fsanitize=address", f"-I{ROOT}", "-o",
                    binary, *SOURCES.glob("planted*.cc"), "-libverbs", "-lefa"], check=True)
    return binary


def play(weft, story, device, *options, binary=None, env=None):
    # Some stories send nothing.
    return weft("run", "--device", device, "--timeout", "20s", "--out", "out", *options, "--pair",
                "--expect", 'finding: "no-rdma-traffic" at_least: 0',
                "--", binary or program("planted"), story,
                env={"ASAN_OPTIONS": "detect_leaks=0", **(env or {})})


def marked_lines(story):
    """By the title that the line's comment gives."""
    lines = (SOURCES / "planted_bugs.cc").read_text().splitlines()
    start = lines.index(f"void {story}(Link& link) {{")
    marks = ((re.search(r";  +// (.*)", lines[at]), at + 1)
             for at in range(start, lines.index("}", start)))
    return {mark[1]: number for mark, number in marks if mark}


def line_in_story(frames):
    return next((frame["line"] for frame in frames
                 if frame.get("file", "").endswith("planted_bugs.cc")), None)


def check_named(weft, story, kind):
    report = weft.report()
    wanted = marked_lines(story)
    shown = [{stack["title"]: line_in_story(stack["frames"]) for stack in finding.get("stacks", [])}
             for finding in report["findings"] + report["remarks"] if finding["kind"] == kind]
    assert wanted and any(wanted.items() <= lines.items() for lines in shown), report["findings"]


@pytest.mark.parametrize("story, device", [
    (story, device) for story, (_, devices) in BUGS.items() for device in devices])
def test_a_bug_is_named_with_its_lines(weft, story, device):
    kind = BUGS[story][0]
    result = play(weft, story, device, "--strict").expect(0 if kind == "left-at-exit" else 1)
    check_named(weft, story, kind)
    assert f"weft: {kind}: " in result.err


@pytest.mark.parametrize("device", ALL)
@pytest.mark.parametrize("story", WITH_ADDRESS_SANITIZER)
def test_with_address_sanitizer(weft, with_asan, story, device):
    play(weft, story, device, "--strict", binary=with_asan).expect(1)
    check_named(weft, story, WITH_ADDRESS_SANITIZER[story])


@pytest.mark.newest
def test_two_writes_over_srd_have_no_order(weft):
    libraries = {"LD_LIBRARY_PATH": str(newest("ibv_devinfo").parents[1] / "lib")}
    play(weft, "TwoWritesOverSrd", "efa", "--strict", env=libraries).expect(1)
    check_named(weft, "TwoWritesOverSrd", "unordered-requests")


@pytest.mark.parametrize("device", ALL)
@pytest.mark.parametrize("story", ["ReceiveUsedEarly", "ReadUsedEarly"])
def test_without_it_an_early_look_sees_old_bytes(weft, story, device):
    result = play(weft, story, device, "--sanitize").expect(1)
    assert "the look at the" in result.out and "weft: data-held-back: " in result.err


def test_only_a_stale_registration_is_found_without_the_sanitizer(weft):
    play(weft, "SendChanged", "roce").expect()
    assert weft.finding_kinds() == set() and weft.report()["remarks"] == []
    play(weft, "CacheMissesARemapping", "roce", "--expect", 'finding: "memory-unmapped"').expect()
    check_named(weft, "CacheMissesARemapping", "stale-registration")


def test_the_sanitizer_works_on_the_virtual_clock(weft):
    play(weft, "SendChanged", "roce", "--strict", "--clock", "virtual").expect(1)
    check_named(weft, "SendChanged", CHANGED)
    play(weft, "ReusesAfterTheCompletion", "roce", "--strict", "--clock", "virtual").expect()


@pytest.mark.parametrize("story, device", [
    (story, device) for story, devices in HABITS.items() for device in devices])
def test_a_sound_habit_is_no_finding(weft, story, device):
    play(weft, story, device, "--strict").expect()


@pytest.mark.parametrize("story", sorted(HABITS.keys() - {"PollsTheBufferOfASignalledRead"}))
def test_nor_with_address_sanitizer(weft, with_asan, story):
    play(weft, story, "roce", "--strict", binary=with_asan).expect()


@pytest.mark.parametrize("story, device, kind, words", [
    ("AcknowledgesNoEvent", "roce", "event-not-acknowledged", "pass each to ibv_ack_cq_events"),
    ("AcknowledgesNoEvent", "ntb", "event-not-acknowledged", "is destroying a CQ"),
    ("BothReadTheSocket", "efa", "waiting", "wait-cycle: fabric has hosts that wait for each "
     r"other: a for b \(planted waits for data on its TCP .*\), and b for a \(planted waits"),
    ("ReadsTheSocketWhileThePeerPolls", "roce", "waiting",
     r"wait-cycle: .* a for b \(QP 0x\w+ waits for a message\), and b for a \(planted waits"),
])
def test_a_hang_has_its_cause(weft, story, device, kind, words):
    result = play(weft, story, device, "--timeout", "1500ms").expect(124)
    assert re.search(words, result.err), result.err
    check_named(weft, story, kind)


@pytest.mark.parametrize("device", ALL)
def test_a_hang_shows_the_cq_and_the_threads(weft, device):
    result = play(weft, "ForgetsToArm", device, "--timeout", "1500ms").expect(124)
    line = marked_lines("ForgetsToArm")["thread"]
    assert re.search(r"cq-not-polled: b/.* 1 unpolled completion.* armed", result.err), result.err
    assert re.search(rf"1 thread of planted on b, in\n(    .*\n)*    .*planted_bugs.cc:{line}\n",
                     result.err), result.err
    assert "wait-cycle" not in result.err


@pytest.mark.parametrize("story, signal, status", [("FollowsANullPointer", "SIGSEGV", 139),
                                                   ("Aborts", "SIGABRT", 134)])
def test_a_crash_shows_its_stack(weft, story, signal, status):
    result = play(weft, story, "roce").expect(status)
    [crashed] = weft.report()["threads"]
    assert (crashed["hosts"], crashed["signal"]) == (["b"], signal)
    assert line_in_story(crashed["frames"]) == marked_lines(story)["thread"]
    assert f"1 thread of planted on b crashed with {signal}, in" in result.err


def test_threads_at_one_place_are_shown_once(weft):
    script = "sleep 9 & sleep 9 & weft-ssh b exec sleep 9"
    weft("run", "--timeout", "1s", "--out", "out", "--", "sh", "-c", script).expect(124)
    [sleeping] = [group for group in weft.report()["threads"] if group["program"] == "sleep"]
    assert (sleeping["count"], sleeping["hosts"]) == (3, ["a", "b"])


def test_a_program_that_was_built_again_shows_its_new_functions(weft):
    weft.write("crash.c", """
        #include <infiniband/verbs.h>
        void NAME(void) { *(volatile int*)0 = 0; }
        int main() { ibv_open_device(*ibv_get_device_list(0)); NAME(); }""")
    weft("run", "--out", "out", "--", "sh", "-c",
         "for name in first other; do cc -g -DNAME=$name -o crash crash.c -libverbs; ./crash; done")
    functions = {thread["frames"][0]["function"] for thread in weft.report()["threads"]}
    assert functions == {"first", "other"}


def test_a_message_of_the_sanitizer_that_cannot_be_read_blames_nobody(weft):
    """As when its sender is killed before the simulator has looked at it."""
    weft.write("unreadable.cc", """
        #include <sys/syscall.h>
        #include <unistd.h>
        #include <cerrno>
        #include "hostif/process/protocol.h"
        #include "hostif/process/sanitizer/protocol.h"
        int main() {
          using namespace weft::process;
          const uint64_t tag = protocol::kCallTag | uint32_t(protocol::Call::kSanitizer);
          for (long message = 0; message <= long(sanitizer::Message::kDeliver); ++message)
            if (syscall(SYS_lseek, tag << 32 | ~0U, 0L, message) != -1 || errno != EFAULT) return 1;
        }""")
    subprocess.run(["c++", "-std=c++20", f"-I{ROOT}", "unreadable.cc"], cwd=weft.directory,
                   check=True)
    weft("run", "--sanitize", "--out", "out", "--", "./a.out").expect()
    assert weft.report()["findings"] == []
