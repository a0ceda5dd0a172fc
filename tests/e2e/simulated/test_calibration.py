"""The models against published measurements of real hardware."""

import subprocess

from support import ROOT
from versions import RDMA_CORE


def test_every_published_figure_is_met_and_the_manual_shows_the_table(weft):
    done = subprocess.run([ROOT / "tools/calibration"], capture_output=True, text=True,
                          env={**weft.environment, "WEFT_BINARY": str(weft.program)})
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("%") > 30
    # The manual's figures are those of Debian 12's benchmarks.
    shown = done.stdout if RDMA_CORE[0] == 44 else done.stdout.split(", with")[0]
    assert shown in (ROOT / "docs/reference/timing.md").read_text(), done.stdout
