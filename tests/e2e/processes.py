"""What the tests of process hosts share."""

import os
import pathlib
import re
import shlex
import subprocess

from support import ROOT, built

SYSFS = "/sys/class/infiniband/mlx5_0"


def program(name):
    """One of tests/hostif/process."""
    return built(f"tests/programs/{name}")


def newest(name, packages="rdma-core"):
    """A program of conda-forge's, from one of the sets that tools/setup installs."""
    cache = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
    file = cache / "weft" / packages / "bin" / name
    assert file.exists(), f"{file} is missing; tools/setup newest installs it"
    return file


def two_hosts(weft, host="", card="", middle="switch"):
    """Writes a scenario, and returns its name."""
    hosts = "".join(f'host {{ name: "{name}" roce {{ {card} }} {host} }}'
                    f'link {{ between: ["{name}", "s"] }}' for name in "ab")
    return weft.write("hosts.txtpb", f'{hosts} {middle} {{ name: "s" }}')


def run_pair(weft, *arguments):
    """With -R, perftest's client connects a second time without waiting for its server to listen.

    On a busy machine the server can lose that race, as on hardware. Only that is tried again.
    """
    for _ in range(4):
        result = weft("run", *arguments)
        if "Event: RDMA_CM_EVENT_REJECTED; error: 8." not in result.out + result.err:
            break
    return result


def pair(weft, server, client=None, *options):
    """Runs a server on a and its client on b. They must succeed, and cause no finding."""
    command = ["--server", server, "--", *shlex.split(client)] if client else [
        "--pair", "--", *shlex.split(server)]
    return run_pair(weft, "--strict", "--out", "out", *options, *command).expect().out


def shell(weft, script, *options):
    """The output of a script on host a, which must succeed."""
    return weft("run", *options, "--", "sh", "-ec", script).expect().out


def serve(weft, *options):
    fabric = weft.start("serve", *options)
    fabric.wait_for("is ready")
    return fabric


def link_tree(weft):
    """So that the manual's commands work in the test's directory."""
    (weft.directory / "weft").symlink_to(weft.program)
    (weft.directory / "docs").symlink_to(ROOT / "docs")


def check_page(weft, name):
    """Runs the commands of a page of the guide, which must print what it says."""
    page = (ROOT / f"docs/guide/{name}.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    promised = "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)).splitlines()
    log = weft.directory / "log"
    with log.open("w") as output:
        status = subprocess.run(["bash", "-ec", script], cwd=weft.directory, env=weft.environment,
                                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                timeout=180).returncode
    assert status == 0, log.read_text()
    # They come in this order, and an ellipsis stands for what varies.
    printed = iter(log.read_text().splitlines())
    for line in promised:
        pattern = ".+".join(map(re.escape, line.split("…"))) + "$"
        assert any(re.search(pattern, each) for each in printed), f"{line}\n{log.read_text()}"
