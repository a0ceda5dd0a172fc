"""Runs the weft program for end-to-end tests, and checks that it leaves nothing behind."""

import dataclasses
import functools
import json
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile
import time

import versions

ROOT = pathlib.Path(__file__).resolve().parents[2]


@functools.cache
def built(path):
    """A file that Bazel has built, by its path in the source tree: built("tools/cli/weft")."""
    directory = os.environ.get("WEFT_BAZEL_BIN") or subprocess.check_output(
        ["bazel", "info", "bazel-bin"], cwd=ROOT, text=True, stderr=subprocess.DEVNULL).strip()
    file = pathlib.Path(directory, path)
    assert file.exists(), f"{path} is not built; tools/test builds it"
    return file


def open_mpi(ranks):
    """A launcher. Its ranks talk through shared memory, and its daemons over loopback."""
    return ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
            "--mca", "pml", "ob1", "--mca", "btl", "self,vader", *versions.MPI_ON_LOOPBACK,
            "-n", str(ranks)]


def mpich(ranks):
    return ["mpirun.mpich", "-iface", "lo", "-env", "UCX_TLS", "self,posix", "-n", str(ranks)]


def wait_until(condition, what, timeout=60, period=0.05):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"after {timeout} s, still waiting for {what}"
        time.sleep(period)
    return value


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str

    def expect(self, status=0):
        assert self.status == status, f"status {self.status}\n{self.out}\n{self.err}"
        return self


class Process:
    """A running weft. Its output goes to files, so it never waits for the test."""

    def __init__(self, command, directory, environment, logs, input):
        logs.mkdir()
        self._out, self._err, source = logs / "out", logs / "err", logs / "in"
        source.write_bytes(input.encode() if isinstance(input, str) else input)
        with source.open("rb") as stdin, self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(command, cwd=directory, env=environment, stdin=stdin,
                                          stdout=out, stderr=err, start_new_session=True)

    @property
    def out(self):
        return self._out.read_bytes().decode(errors="surrogateescape")

    @property
    def err(self):
        return self._err.read_bytes().decode(errors="surrogateescape")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, text, timeout=60):
        """Waits until the text shows in its output or its errors."""
        wait_until(lambda: not self.running or text in self.out + self.err, repr(text), timeout)
        assert text in self.out + self.err, f"ended without {text!r}\n{self.out}\n{self.err}"

    def interrupt(self):
        """What Ctrl-C does."""
        os.killpg(self.popen.pid, signal.SIGINT)

    def wait(self, timeout=60):
        try:
            return Result(self.popen.wait(timeout), self.out, self.err)
        except subprocess.TimeoutExpired:
            self.stop()
            raise AssertionError(f"ran for over {timeout} s\n{self.out}\n{self.err}") from None

    def stop(self):
        self.popen.terminate()
        try:
            self.popen.wait(15)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()


class Weft:
    """The program, with a working directory of its own. No other test's fabric is in sight."""

    def __init__(self, directory):
        self.program = os.environ.get("WEFT_BINARY") or built("tools/cli/weft")
        self.directory = directory
        # Short, since it holds sockets.
        self._private = pathlib.Path(tempfile.mkdtemp(prefix="e2e-", dir="/tmp"))
        self._scratch = self._private / "tmp"
        self._scratch.mkdir(mode=0o700)
        self._processes = []
        self.environment = {**os.environ, "TMPDIR": str(self._scratch),
                            "XDG_RUNTIME_DIR": str(self._scratch),
                            "E2E_OWNER": self._private.name}
        self.environment.pop("WEFT_FABRIC", None)

    def start(self, *arguments, input="", env=None, launcher=()):
        logs = self._private / str(len(self._processes))
        self._processes.append(Process([*launcher, self.program, *map(str, arguments)],
                                       self.directory, {**self.environment, **(env or {})}, logs,
                                       input))
        return self._processes[-1]

    def __call__(self, *arguments, timeout=60, **options):
        """weft("run", "--", "true").expect(0)"""
        return self.start(*arguments, **options).wait(timeout)

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return name

    def report(self, out="out"):
        return json.loads((self.directory / out / "report.json").read_text())

    def finding_kinds(self, out="out"):
        return {finding["kind"] for finding in self.report(out)["findings"]}

    def processes(self):
        """The command line of each live process that descends from this object, by its id."""
        mark = f"E2E_OWNER={self._private.name}".encode()
        found = {}
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            try:
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    words = (process / "cmdline").read_bytes().replace(b"\0", b" ")
                    found[int(process.name)] = words.decode(errors="replace")
            except OSError:
                pass
        return found

    def leftovers(self):
        """Processes, sockets and scratch files. An empty directory for fabrics' names may stay."""
        files = [str(path) for path in self._scratch.rglob("*")
                 if not path.is_dir() or path.parent != self._scratch or any(path.iterdir())]
        return [*self.processes().values(), *files]

    def close(self):
        for process in reversed(self._processes):
            process.stop()
        for pid in self.processes():
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        shutil.rmtree(self._private)
