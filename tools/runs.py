"""Runs weft for the tools that measure it."""

import dataclasses
import functools
import json
import os
import pathlib
import subprocess
import tempfile
import time
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]


@dataclasses.dataclass
class Ended:
    output: str
    wall_seconds: float
    processor_seconds: float
    peak_mib: float


def run(*command: str, text: str = "", directory: str | None = None) -> Ended:
    """Runs a command that must succeed, with `text` as its input."""
    with tempfile.TemporaryFile("w+") as source, tempfile.TemporaryFile("w+") as output:
        source.write(text)
        source.seek(0)
        start = time.monotonic()
        try:
            child = subprocess.Popen(command, stdin=source, stdout=output, stderr=output,
                                     cwd=directory)
        except OSError as error:
            raise SystemExit(f"cannot run {command[0]}: {error.strerror}") from None
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - start
        output.seek(0)
        if child.returncode != 0:
            raise SystemExit(f"{output.read()[-2000:]}\n{' '.join(command)}: "
                             f"status {child.returncode}")
        return Ended(output.read(), seconds, usage.ru_utime + usage.ru_stime,
                     usage.ru_maxrss / 1024)


@functools.cache
def weft() -> str:
    """$WEFT_BINARY, or else this tree's program, without the time that ./weft takes to check it."""
    if program := os.environ.get("WEFT_BINARY"):
        return program
    run(str(ROOT / "weft"), "--help")
    return str(ROOT / ".build/program/weft")


def built(path: str) -> str:
    """A program of this tree, by its path. It is built, unless $WEFT_BAZEL_BIN says where it is."""
    directory = os.environ.get("WEFT_BAZEL_BIN")
    if not directory:
        run("bazel", "build", "//{}:{}".format(*os.path.split(path)), directory=str(ROOT))
        directory = run("bazel", "info", "bazel-bin", directory=str(ROOT)).output.splitlines()[-1]
    return f"{directory}/{path}"


def report(scenario: str) -> Any:
    """The report.json of a scenario that must pass."""
    with tempfile.TemporaryDirectory() as out:
        run(weft(), "run", "-", "--out", out, text=scenario)
        return json.loads(pathlib.Path(out, "report.json").read_text())


def table(header: list[str], right: range, rows: list[list[str]]) -> str:
    """In Markdown, with the columns in `right` set flush right."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = "|".join("-" * (width + 1) + (":" if index in right else "-")
                    for index, width in enumerate(widths))
    lines = [" | ".join(cell.rjust(width) if index in right else cell.ljust(width)
                        for index, (cell, width) in enumerate(zip(row, widths)))
             for row in (header, *rows)]
    return "\n".join([f"| {lines[0]} |", f"|{rule}|", *(f"| {line} |" for line in lines[1:])])
