"""Which files tools/lint checks."""

import runpy
import subprocess

import pytest

from support import ROOT


def test_a_mistyped_directory_does_not_pass(tmp_path, monkeypatch):
    # The tree may have come from an archive.
    monkeypatch.setenv("GIT_DIR", str(tmp_path))
    monkeypatch.setenv("GIT_WORK_TREE", str(ROOT))
    subprocess.run(["git", "init", "-q"], check=True)
    files_in = runpy.run_path(str(ROOT / "tools/lint"))["files_in"]
    assert {"model/core/timer.h", "tools/lint"} <= set(files_in([]))
    assert files_in([str(ROOT / "tools/lint")] * 2) == ["tools/lint"]
    with pytest.raises(SystemExit, match="modle holds no file"):
        files_in([str(ROOT / "model"), str(ROOT / "modle")])
