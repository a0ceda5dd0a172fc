"""docs/guide/tutorial.md: its commands print what it says, and its code is the driver's."""

import re
import subprocess

import pytest

from guests import PATIENCE
from support import ROOT

PAGE = (ROOT / "docs/guide/tutorial.md").read_text()
DEBUG_STEP = re.compile("--kernel debug|explored/")


def squeezed(text):
    return " ".join(text.split())


def test_the_code_on_the_page_is_in_the_driver():
    driver = squeezed((ROOT / "docs/guide/tutorial/postcard.c").read_text())
    pieces = re.findall(r"```c\n(.*?)```", PAGE, re.DOTALL)
    assert pieces and not [piece for piece in pieces if squeezed(piece) not in driver]


@pytest.mark.parametrize("debug_kernel", [False, pytest.param(True, marks=pytest.mark.full)])
def test_each_step_prints_what_the_page_says(weft, debug_kernel):
    (weft.directory / "weft").symlink_to(weft.program)
    (weft.directory / "docs").symlink_to(ROOT / "docs")
    steps = re.findall(r"```sh\n(.*?)```\s*```text\n(.*?)```", PAGE, re.DOTALL)
    assert len(steps) == PAGE.count("```sh") > 0
    # The first step makes the copy of the driver.
    steps[1:] = [step for step in steps[1:] if bool(DEBUG_STEP.search(step[0])) == debug_kernel]
    assert len(steps) > 1
    for commands, promised in steps:
        done = subprocess.run(["bash", "-c", commands], cwd=weft.directory, env=weft.environment,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True,
                              timeout=(40 if debug_kernel else 8) * PATIENCE)
        # An indented line continues the one above, and an ellipsis stands for what varies.
        for line in re.split(r"\n(?! )", promised.strip()):
            pattern = ".*".join(map(re.escape, squeezed(line).split("…")))
            assert re.search(pattern, squeezed(done.stdout)), f"{line}\nis not in\n{done.stdout}"
