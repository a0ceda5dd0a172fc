"""The layer that sees a program's system calls: pinning, lifetimes, signals, and whom it serves."""

import os
import pathlib
import signal
import subprocess
import time

import pytest

from processes import SYSFS, program, shell
from support import ROOT, wait_until

PYTHON = "/usr/bin/python3"
NAMES = ["pinning", "endings"]


@pytest.fixture(scope="module")
def under_linux(module_weft):
    scenario = module_weft.write("alone.txtpb", """
        host { name: "a" roce {} } switch { name: "s" } link { between: ["a", "s"] }""")
    script = "; echo; ".join(str(program(name)) for name in NAMES)
    output = module_weft("run", "--vm", scenario, "--", "sh", "-ec", script, timeout=300)
    return dict(zip(NAMES, output.expect().out.split("\n\n"), strict=True))


@pytest.mark.parametrize("clock", ["paced", "virtual"])
@pytest.mark.parametrize("name, line", [
    ("pinning", "munmap: the card reads oooo, writes nnnn, and reads cccc by a second key"),
    ("endings", "last sends that arrived: 5")], ids=NAMES)
def test_memory_and_objects_last_as_in_a_guest(weft, under_linux, name, line, clock):
    lines = weft("run", "--clock", clock, "--", program(name)).expect().out.splitlines()
    assert lines == under_linux[name].splitlines() and line in lines


def test_a_refused_command_of_a_child_is_explained(weft):
    assert "inherited-descriptor: a runs endings" in weft("run", "--", program("endings")).err


@pytest.mark.parametrize("call", ["os.write(channel, bytes(8))", "os.open(path, os.O_RDWR)"])
def test_a_program_that_is_killed_in_a_call_is_not_blamed(weft, call):
    run = weft.start("run", "--out", "out", "--", "sh", "-c", '"$@"; true', "sh", PYTHON, "-c", f"""
import os, signal
path = "/dev/infiniband/rdma_cm"
channel = os.open(path, os.O_RDWR)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print(os.getpid(), "waits", flush=True)
signal.sigwait([signal.SIGUSR1])
{call}""")
    run.wait_for("waits")
    pid = int(run.out.split()[0])
    run.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, run.popen.pid, os.WSTOPPED)
    os.kill(pid, signal.SIGUSR1)
    time.sleep(0.5)  # For the call to be queued.
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not pathlib.Path(f"/proc/{pid}/exe").exists(), "its end")
    run.popen.send_signal(signal.SIGCONT)
    run.wait().expect()
    assert not weft.finding_kinds() & {"inherited-descriptor", "needs-vm"}


def test_a_signal_interrupts_only_the_calls_that_wait(weft):
    assert weft("run", "--", program("signals")).expect().out.splitlines() == [
        "the handler reads back: 1", "calls that failed: 0", "read: EINTR", "open: EINTR",
        "wait: EINTR", "rdma_get_cm_event: EINTR"]


def test_a_static_program_has_the_whole_host(weft):
    assert weft("run", "--strict", "--", program("unlinked")).expect().out.splitlines() == [
        "name: a", "state: 4: ACTIVE", "device: 1 231", "lo: 7f000001", "eth0: c6120001",
        "wait with a signal: EINTR", "wait with an event: ok", "no wait: EAGAIN"]


def test_what_a_static_program_cannot_have_is_reported(weft):
    assert "needs-vm: a runs unlinked, which does not load the virtual clock" in weft(
        "run", "--clock", "virtual", "--", program("unlinked")).err


@pytest.mark.parametrize("tool", [
    "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /sys --unshare-all",
    "env -i",
    "gdb -batch -ex run --args",
    "strace -f -o /dev/null",
    "valgrind -q"], ids=lambda tool: tool.split()[0])
def test_a_program_keeps_its_card_under(weft, tool):
    result = weft("run", "--strict", "--", *tool.split(), program("lives"), "fork", timeout=120)
    assert "child: 1\n" in result.expect().out and "parent: 1\n" in result.out


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_with_a_sanitizer(weft, sanitizer):
    subprocess.run(["g++", "-std=c++20", f"-fsanitize={sanitizer}", "-I", ROOT,
                    ROOT / "tests/programs/lives.cc", ROOT / "tests/programs/rig.cc", "-libverbs",
                    "-lrdmacm"], cwd=weft.directory, check=True)
    output = shell(weft, "ASAN_OPTIONS=detect_leaks=0 setarch -R ./a.out fork", "--strict")
    assert output == "child: 1\nparent: 1\n"


def test_a_counter_reads_afresh(weft):
    weft.write("read.py", f"""if True:
        import os, time
        path = "{SYSFS}/ports/1/hw_counters/rx_write_requests"
        files = [os.open(path, os.O_RDONLY) for _ in range(3)]
        print(os.read(files[0], 9), os.read(files[1], 9))
        os.system("{program('lives')} orphan >/dev/null")
        time.sleep(0.05)
        os.lseek(files[0], 0, os.SEEK_SET)
        print(os.read(files[0], 9), os.pread(files[1], 9, 0), os.read(files[2], 9))""")
    assert shell(weft, f"{PYTHON} read.py").split() == [r"b'0\n'"] * 2 + [r"b'1\n'"] * 3


def test_the_hosts_files_are_found_by_any_way(weft):
    assert shell(weft, f"""
        cd /; cat sys/class/infiniband/mlx5_0/node_type
        cd {SYSFS}/ports; cat ../node_type; /bin/pwd | cut -d/ -f2
        cd /sys/class/net; cd -P ..; ls | grep -cx infiniband
        ls /dev | grep -cx infiniband
        find /sys/class -maxdepth 2 -name 'mlx5_*'
        find /dev/infiniband -type c | wc -l
        mkdir /dev/infiniband/new 2>/dev/null || echo refused
        stat -f -c %T {SYSFS}
        grep -c eth0 /proc/self/net/dev
        test -w {SYSFS}/node_desc || echo read-only""").split() == [
            "1:", "CA", "1:", "CA", "sys", "1", "1", SYSFS, "2", "refused", "sysfs", "1",
            "read-only"]


def test_real_paths_are_as_without_weft(weft):
    weft.write("paths.py", """if True:
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        for path in (b"/bin/sh", b"/usr/lib/../bin//", b"/bin/none/more", b"/none", b"/bin/sh/x"):
            found = ctypes.create_string_buffer(4096)
            error = 0 if libc.realpath(path, found) else ctypes.get_errno()
            print(error, found.value)""")
    assert shell(weft, f"{PYTHON} paths.py") == subprocess.check_output(
        [PYTHON, "paths.py"], cwd=weft.directory, text=True)


def test_a_kernel_without_the_filter_is_named(weft):
    result = subprocess.run(
        ["strace", "-f", "-o", os.devnull, "-e", "inject=seccomp:error=EINVAL", weft.program, "run",
         "--", "true"], env=weft.environment, text=True, capture_output=True, timeout=60)
    assert result.returncode != 0 and "since 5.19" in result.stderr
