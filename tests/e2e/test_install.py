"""tools/install and tools/package: what they make works with no source tree and no root."""

import os
import pathlib
import shlex
import shutil
import subprocess
import tarfile
import tempfile

import pytest

from support import ROOT, built

NOBODY = 65534


def tool(name, *arguments):
    environment = {**os.environ, "WEFT_BAZEL_BIN": str(built("tools").parent)}
    return subprocess.run([ROOT / "tools" / name, *arguments], env=environment, text=True,
                          capture_output=True, timeout=120)


@pytest.fixture
def place():
    """A directory that any user can enter."""
    with tempfile.TemporaryDirectory(prefix="installed ", dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield pathlib.Path(name)


def as_a_stranger(prefix, script):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    done = subprocess.run(["bash", "-ec", script], cwd=prefix, text=True, capture_output=True,
                          env={"PATH": f"{prefix}/bin:/usr/bin:/bin"}, timeout=120, **user)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_installation_can_be_moved_and_run_by_anyone(place):
    for _ in range(2):
        done = tool("install", "--prefix", place / "first")
        assert done.returncode == 0, done.stderr
    prefix = (place / "first").rename(place / "moved")
    assert not [path for path in prefix.rglob("*")
                if prefix not in path.resolve().parents or path.name[0] == "."]
    assert "1000 iters" in as_a_stranger(prefix, "weft run --pair -- ibv_rc_pingpong -g 3")
    assert "OK" in as_a_stranger(prefix, "weft run lost-packet")
    remote = shlex.quote(str(prefix / "bin/weft-ssh"))
    assert as_a_stranger(prefix, f"weft run -- {remote} b hostname") == "b\n"
    assert r"\-\-log\-match" in as_a_stranger(prefix, "zcat share/man/man1/weft.1.gz")
    assert "srd.psn" in as_a_stranger(
        prefix, 'WIRESHARK_PLUGIN_DIR="$PWD/lib/wireshark/plugins" tshark -G fields | grep srd')

    def completions(*words):
        return as_a_stranger(prefix, f"""
            . share/bash-completion/completions/weft
            COMP_WORDS=(weft {" ".join(words)}) COMP_CWORD={len(words)}
            _weft && echo "${{COMPREPLY[@]}}" """).split()

    assert completions("e") == ["explore"]
    assert completions("run", "--log-") == ["--log-match", "--log-skip"]
    assert completions("ctl", "c") == ["counters", "clear"]
    assert {"back-to-back", "bin"} < set(completions("run", "b"))
    assert "ibv_devinfo" in completions("run", "--", "ibv_dev")


@pytest.fixture(scope="module")
def installed():
    with tempfile.TemporaryDirectory(prefix="installed-", dir="/tmp") as name:
        os.chmod(name, 0o755)
        done = tool("install", "--prefix", name)
        assert done.returncode == 0, done.stderr
        yield pathlib.Path(name)


@pytest.mark.parametrize("compiler", [
    "g++ -fsanitize=leak", pytest.param("clang++-19 -std=c++20", marks=pytest.mark.full)])
@pytest.mark.parametrize("example, package, lines", [
    ("driver_test", "weft", ["ok: it copies", "ok: the driver sees an error",
                             "dma-refused: a/ioat0 cannot read 18 bytes"]),
    ("platform", "weft-systemc", ["found efa11d0f", "ALLOC_PD: status 0, phase 1"])])
def test_the_librarys_examples_build_and_run(installed, compiler, example, package, lines):
    output = as_a_stranger(installed, f"""
        export PKG_CONFIG_PATH={installed}/lib/pkgconfig
        cd "$(mktemp -d)"; trap 'rm -r "$PWD"' EXIT
        {compiler} -Wall -Wextra -Werror {installed}/share/doc/weft/examples/{example}.cc \\
            $(pkg-config --cflags --libs {package})
        ./a.out""")
    assert all(line in output for line in lines), output


@pytest.mark.full
def test_the_package_names_what_it_needs(place):
    done = tool("package", place)
    assert done.returncode == 0, done.stderr
    package = done.stdout.strip()
    depends = subprocess.check_output(["dpkg-deb", "-f", package, "Depends"], text=True)
    names = {entry.split()[0] for entry in depends.split(",")}
    assert {"libsystemc", "libprotobuf32", "ibverbs-providers", "kmod"} <= names
    assert not [name for name in names if name.endswith("-dev")]
    subprocess.run(["dpkg-deb", "-x", package, place / "root"], check=True)
    assert "mlx5_0" in as_a_stranger(place / "root/usr", "weft run -- ibv_devices")
    folders = subprocess.check_output(["tshark", "-G", "folders"], text=True)
    plugins = folders.split("Global Lua Plugins:")[1].split()[0]
    assert (place / f"root{plugins}/weft-srd.lua").is_file()


@pytest.mark.parametrize("call", [["install", "--prefix"], ["install", "--prefix="],
                                  ["package", "/no/such/place"]])
def test_a_wrong_call_shows_the_usage(call):
    done = tool(*call)
    assert done.returncode == 2 and "usage:" in done.stderr


@pytest.fixture(scope="module")
def archive():
    with tempfile.TemporaryDirectory(prefix="archive-") as name:
        done = tool("package", "--portable", name)
        assert done.returncode == 0, done.stderr
        yield pathlib.Path(done.stdout.strip())


@pytest.mark.full
def test_the_archive_has_one_folder_with_all_that_users_need(archive):
    with tarfile.open(archive) as files:
        tops, paths = zip(*(name.partition("/")[::2] for name in files.getnames()))
    assert len(set(tops)) == 1
    assert {"bin/weft", "share/man/man1/weft.1.gz", "share/bash-completion/completions/weft",
            "include/weft/congestion.h", "lib/libweft.so", "share/doc/weft/notices/libc6",
            "share/weft/scenario.schema.json", "share/weft/pytest/pytest_weft.py"} < set(paths)


# Each use of Weft prints "ok". The first, with the unpacking, is promised to take seconds.
IN_A_BARE_ROOT = """
    timeout 10 sh -c 'tar -xzf /tmp/archive && weft-*/bin/weft run --pair -- ibv_rc_pingpong -g 3' |
        grep -q '1000 iters' && echo ok
    export PATH="$(echo "$PWD"/weft-*/bin):$PATH"
    weft run incast | grep -q OK && echo ok
    weft run --twice --pair -- ibv_rc_pingpong -g 3 -n 10 | grep -q '10 iters' && echo ok
    weft run --sanitize -- weft-mistake buffer-reused 2>&1 | grep -q 'changed-in-flight' && echo ok
    weft run -- weft-ssh b cat /etc/hostname | grep -qx b && echo ok
    weft doctor | grep -q '^limited *guests *to fetch.* kmod' && echo ok
"""


@pytest.mark.full
@pytest.mark.parametrize("release", ["bullseye", "bookworm", "trixie"])
def test_the_archive_runs_for_an_ordinary_user_in_a_bare_debian(archive, place, release):
    root = place / "root"
    subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", "--skip=output/dev",
                    "--include=ibverbs-utils,ibverbs-providers", release, root], check=True)
    script = f"mkdir -m 1777 /tmp/home; cd /tmp/home {IN_A_BARE_ROOT}"
    shutil.copy(archive, root / "tmp/archive")
    done = subprocess.run(
        ["bwrap", "--bind", root, "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys",
         "/sys", "--unshare-net", "--unshare-pid", "--cap-add", "ALL", "setpriv",
         f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all",
         "sh", "-c", script],
        env={"PATH": "/usr/bin:/bin", "HOME": "/tmp/home"}, text=True, capture_output=True,
        timeout=120)
    assert done.stdout == "ok\n" * IN_A_BARE_ROOT.count("echo ok"), done.stdout + done.stderr


def test_set_up_names_what_a_system_without_apt_lacks(place):
    for command in ["grep", "protoc", "clang-19"]:
        (place / command).symlink_to(shutil.which(command))
    done = subprocess.run([ROOT / "tools/setup"], env={"PATH": str(place)}, text=True,
                          capture_output=True)
    assert done.returncode == 1
    assert "the command bazel (Debian's bazel-bootstrap)" in done.stderr
    assert not [name for name in ["protoc", "clang-19", "boost"] if name in done.stderr]
