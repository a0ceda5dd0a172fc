"""A pytest plug-in that gives each test a fabric of its own. Load it with `-p pytest_weft`.

    @pytest.mark.weft("--strict")
    def test_ping(fabric):
        server = fabric.host("a").serve("ibv_rc_pingpong -g 3")
        fabric.host("b").run("ibv_rc_pingpong -g 3 a")
        server.wait()
"""

from __future__ import annotations

import itertools
import json
import os
import pathlib
import re
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from typing import IO, Any, Union

import pytest

Command = Union[str, Sequence[Union[str, pathlib.Path]]]
# Seconds. The first guest on a machine also fetches its files.
PATIENCE = 60.0
PATIENCE_AT_START = 900.0

_numbers = itertools.count()


class WeftError(Exception):
    """Weft refused a request, or a program failed."""


def _contents(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="backslashreplace")


class Program:
    """One that has been started. `stdout` and `stderr` are what it has written so far."""

    def __init__(self, name: str, arguments: list[str], pass_fds: Sequence[int] = ()) -> None:
        self.name = name
        self._files = (tempfile.TemporaryFile(), tempfile.TemporaryFile())
        self._process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, pass_fds=pass_fds,
                                         stdout=self._files[0], stderr=self._files[1])

    @property
    def stdout(self) -> str:
        return _contents(self._files[0])

    @property
    def stderr(self) -> str:
        return _contents(self._files[1])

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def wait(self, timeout: float = PATIENCE, check: bool = True) -> Program:
        __tracebackhide__ = True
        try:
            self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self.error(f"still runs after {timeout:g} s") from None
        if check and self.status != 0:
            raise self.error(f"ended with status {self.status}")
        return self

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def error(self, what: str) -> WeftError:
        return WeftError(f"{self.name} {what}\n{self.stdout}{self.stderr}")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in self._files:
            file.close()


class Host:
    """A command is a list of arguments, or a string for `sh -c`."""

    def __init__(self, fabric: Fabric, name: str, address: str) -> None:
        self._fabric = fabric
        self.name = name
        self.address = address

    def _start(self, command: Command, descriptors: Sequence[int]) -> Program:
        words = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        options = [word for number in descriptors for word in ("--listening-fd", str(number))]
        name = f"{self.name}: {command if isinstance(command, str) else ' '.join(words)}"
        return self._fabric.launch(name, "on", [*options, self.name, "--", *words], descriptors)

    def start(self, command: Command) -> Program:
        return self._start(command, ())

    def run(self, command: Command, timeout: float = PATIENCE, check: bool = True) -> Program:
        __tracebackhide__ = True
        return self.start(command).wait(timeout, check)

    def serve(self, command: Command, timeout: float = PATIENCE) -> Program:
        """Returns when the program listens, with TCP or rdma_cm."""
        __tracebackhide__ = True
        ours, theirs = os.pipe()
        with open(ours, "rb", buffering=0) as listening:
            with open(theirs, "wb"):
                program = self._start(command, [theirs])
            if not select.select([listening], [], [], timeout)[0]:
                raise program.error(f"does not listen after {timeout:g} s")
            if not listening.read(1):
                raise program.error(f"ended with status {program.wait(check=False).status}, "
                                    "and never listened")
        return program


class Fabric:
    """`weft serve` with those arguments. It writes its reports to `out` when it stops."""

    def __init__(self, program: str, arguments: Sequence[str], out: pathlib.Path) -> None:
        self._program = program
        self._name = f"pytest-{os.getpid()}-{next(_numbers)}"
        self._programs: list[Program] = []
        self.out = out
        self.server = self.launch("weft serve", "serve", [*arguments, "--out", str(out)])

    def launch(self, name: str, verb: str, arguments: Sequence[str],
               descriptors: Sequence[int] = ()) -> Program:
        self._programs.append(
            Program(name, [self._program, verb, "--fabric", self._name, *arguments], descriptors))
        return self._programs[-1]

    def await_ready(self) -> None:
        __tracebackhide__ = True
        deadline = time.monotonic() + PATIENCE_AT_START
        while self.server.status is None and time.monotonic() < deadline:
            try:
                if self.status()["ready"]:
                    return
            except WeftError:
                pass  # It does not listen yet.
            time.sleep(0.01)
        raise self.server.error("did not become ready")

    def ctl(self, *request: str) -> str:
        __tracebackhide__ = True
        done = subprocess.run([self._program, "ctl", "--fabric", self._name, *request],
                              capture_output=True, errors="backslashreplace", timeout=PATIENCE)
        if done.returncode != 0:
            raise WeftError(done.stderr.strip())
        return done.stdout

    def status(self) -> Any:
        return json.loads(self.ctl("--json", "status"))

    def host(self, name: str) -> Host:
        __tracebackhide__ = True
        addresses = {host["name"]: host["address"] for host in self.status()["hosts"]}
        if name not in addresses:
            raise WeftError(f"there is no host {name!r}, only {', '.join(addresses)}")
        return Host(self, name, addresses[name])

    def fault(self, text: str) -> None:
        __tracebackhide__ = True
        self.ctl("fault", text)

    def clear(self) -> None:
        self.ctl("clear")

    def counters(self, *prefixes: str) -> dict[str, int]:
        __tracebackhide__ = True
        return dict(json.loads(self.ctl("--json", "counters", *prefixes)))

    def findings(self, kind: str | None = None) -> list[dict[str, Any]]:
        return [found for found in self.status()["findings"] if kind in (None, found["kind"])]

    def stop(self) -> str:
        """Returns what its QPs were waiting for."""
        try:
            waits = self.ctl("waits")
            self.ctl("stop")
        except WeftError:
            waits = ""  # It has ended by itself.
        self.server.wait(check=False)
        return waits

    def close(self) -> None:
        for program in reversed(self._programs):
            program.close()


def pytest_addoption(parser: pytest.Parser) -> None:
    installed = pathlib.Path(__file__).resolve().parent / "../../../bin/weft"
    group = parser.getgroup("weft")
    group.addoption("--weft", metavar="PROGRAM", default=shutil.which(installed) or "weft",
                    help="the weft program. Default: the one beside this plug-in, or on PATH")
    group.addoption("--weft-out", metavar="DIR", default="weft-results",
                    help="where the reports of failed tests go. Default: weft-results")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "weft(*arguments): a scenario and options for weft serve")


@pytest.fixture
def fabric(request: pytest.FixtureRequest,
           tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fabric]:
    """A running fabric. By default it has the process hosts a and b."""
    markers = reversed(list(request.node.iter_markers("weft")))
    arguments = [str(word) for marker in markers for word in marker.args]
    running = Fabric(request.config.getoption("weft"), arguments, tmp_path_factory.mktemp("weft"))
    try:
        running.await_ready()
        yield running
        running.stop()
    finally:
        running.close()


def _fabric_of(item: pytest.Item) -> Fabric | None:
    found = getattr(item, "funcargs", {}).get("fabric")
    return found if isinstance(found, Fabric) else None


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Ends the fabric with the test, so that its verdict and its reports are the test's."""
    report = (yield).get_result()
    running = _fabric_of(item)
    if running is None or report.when != "call":
        return
    waits = running.stop()
    if report.passed and running.server.status != 0:
        report.outcome = "failed"
        report.longrepr = f"the fabric ended with status {running.server.status}"
    if not report.failed:
        return
    place = item.config.invocation_params.dir / item.config.getoption("weft_out")
    place /= re.sub(r"[^\w.-]+", "_", item.nodeid)[-200:]
    shutil.copytree(running.out, place, dirs_exist_ok=True)
    text = f"{running.server.stderr}{waits}report: {place / 'report.html'}"
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("weft", text)
    else:
        report.longrepr = f"{report.longrepr}\n{text}"
