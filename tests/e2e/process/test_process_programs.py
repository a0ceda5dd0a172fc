"""The usual RDMA programs, between process hosts."""

import os
import re
import shutil
import subprocess

import pytest

from processes import newest, pair, program, two_hosts
from support import ROOT, built

PERFTEST = ["ib_write_bw", "ib_write_lat", "ib_read_bw", "ib_read_lat", "ib_send_bw",
            "ib_send_lat", "ib_atomic_bw"]


@pytest.mark.parametrize("waiting", ["", "-e"], ids=["polling", "events"])
@pytest.mark.parametrize("gid", range(4))
def test_rc_pingpong(weft, gid, waiting):
    output = pair(weft, f"ibv_rc_pingpong -g {gid} -c -n 20 -s 16384 {waiting}")
    assert output.count("20 iters in") == 2 and "invalid data" not in output
    assert weft.leftovers() == []


@pytest.mark.parametrize("gid", range(4))
def test_ud_pingpong(weft, gid):
    output = pair(weft, f"ibv_ud_pingpong -g {gid} -c -n 20")
    assert output.count("20 iters in") == 2 and "invalid data" not in output


@pytest.mark.parametrize("connection", ["-x 3", "-R"], ids=["tcp", "rdma_cm"])
@pytest.mark.parametrize("tool", PERFTEST)
def test_perftest(weft, tool, connection):
    # Its times are "inf" when it was preempted while it measured the processor's clock.
    assert re.search(r"^b\| +\d+ +20 +(\d|inf)", pair(weft, f"{tool} -F -n 20 {connection}"),
                     re.MULTILINE)


def test_many_qps_share_a_doorbell(weft):
    pair(weft, "ib_write_bw -F -x 3 -q 700 -n 5 -s 64")
    assert weft.report()["counters"]["a.rx_write_requests"] == 3500


@pytest.mark.parametrize("server, client, words", [
    ("ucmatose -c 4", "ucmatose -c 4 -s {a}", "b| return status 0"),
    ("ucmatose -m", "ucmatose -m -s a", "b| return status 0"),
    ("udaddy -c 4", "udaddy -c 4 -s {a}", "b| return status 0"),
    ("rdma_server", "rdma_client -s {a}", "b| rdma_client: end 0"),
], ids=["ucmatose", "migrating", "udaddy", "synchronous"])
def test_rdma_cm_programs(weft, server, client, words):
    assert words in pair(weft, server, client)


def test_qperf_works_and_frees_its_pd_before_its_region(weft):
    assert "bw  = " in pair(weft, "qperf", "qperf -cm1 -t 1 {a} rc_bw quit",
                            "--expect", 'finding: "call-refused"')
    assert "still used by 1 region" in weft.report()["findings"][0]["text"]


@pytest.mark.parametrize("host", ["", "legacy_verbs_abi: true"], ids=["ioctl", "write"])
@pytest.mark.parametrize("find", [shutil.which, pytest.param(newest, marks=pytest.mark.newest)],
                         ids=["debian", "newest"])
def test_both_libraries_through_both_abis(weft, find, host):
    scenario = two_hosts(weft, host)
    for tool in ["ibv_rc_pingpong", "ibv_ud_pingpong"]:
        assert "20 iters in" in pair(weft, f"{find(tool)} -g 3 -n 20 -e", None, scenario)
    rping = f"{find('rping')} -V -C 10 -S 10000"
    output = pair(weft, f"{rping} -s", f"{rping} -c -v -a {{a}}", scenario)
    assert output.count("b| ping data: rdma-ping-") == 10


def test_rping_to_localhost_fails_as_on_roce_and_is_explained(weft):
    result = weft("run", "--", "rping", "-c", "-a", "127.0.0.1")
    assert "rdma_resolve_route: No such device" in result.out + result.err
    assert "Linux finds no route to a loopback or wildcard address" in result.err


def test_ipv4_crosses_a_router(weft):
    scenario = two_hosts(weft, middle="router")
    # The program asks for a hop limit of 1.
    pair(weft, "ibv_rc_pingpong -g 3 -e -n 5", None, scenario)
    pair(weft, "rping -s -C 1", "rping -c -C 1 -a {a}", scenario)


@pytest.mark.parametrize("gid", range(3))
def test_other_gids_do_not(weft, gid):
    run = weft.start("run", two_hosts(weft, middle="router"), "--pair", "--", "ibv_rc_pingpong",
                     "-e",
                     "-g", gid)
    run.wait_for("unroutable-gid")


def test_twenty_runs_at_once_do_not_meet(weft):
    runs = [weft.start("run", "--strict", "--pair", "--", "ibv_rc_pingpong", "-g", 3, "-e", "-n",
                       10,
                       "-s", 100 + i) for i in range(20)]
    for i, run in enumerate(runs):
        assert run.wait().expect().out.count(f"| {20 * (100 + i)} bytes in") == 2


def test_an_installed_weft_needs_no_privilege(weft):
    """Also from a place with a space in its name."""
    scratch = weft.environment["TMPDIR"]
    home = os.path.join(os.path.dirname(scratch), "in stalled")
    for file, place in [("tools/cli/weft", "bin/weft"),
                        ("hostif/process/supervisor/supervisor", None),
                        ("hostif/process/sanitizer/preload/libweft-sanitizer.so", None),
                        ("hostif/process/preload/libweft-preload.so", None)]:
        target = os.path.join(home, place or f"lib/weft/{file}")
        os.makedirs(os.path.dirname(target))
        shutil.copy(built(file), target)
    nobody = {}
    if os.getuid() == 0:
        nobody = {"user": 65534, "group": 65534, "extra_groups": []}
        os.chmod(os.path.dirname(scratch), 0o755)
        os.chown(scratch, 65534, 65534)
    result = subprocess.run([f"{home}/bin/weft", "run", "--strict", "--pair", "--",
                             "ibv_rc_pingpong",
                             "-g", "3", "-n", "20"], env=weft.environment, cwd="/", text=True,
                            capture_output=True, timeout=60, **nobody)
    assert result.returncode == 0 and result.stdout.count("20 iters in") == 2, result


def test_python(weft):
    script = """if True:
        import pyverbs.device, pyverbs.mr, pyverbs.pd
        with pyverbs.device.Context(name="mlx5_0") as context:
            region = pyverbs.mr.MR(pyverbs.pd.PD(context), 1 << 20, 1)
            print(context.query_device().vendor_part_id, region.lkey != 0)"""
    assert weft("run", "--strict", "--", "/usr/bin/python3", "-c",
                script).expect().out == "4120 True\n"


def test_a_program_built_with_address_sanitizer(weft):
    weft.write("main.cc", """
        #include "tests/programs/rig.cc"
        int main(int count, char**) {
          weft::test::Rig rig;
          rig.Pair();
          weft::test::Say("write", "%d", rig.WriteWorks());
          return (new char[1])[count];
        }""")
    subprocess.run(["g++", "-std=c++20", "-fsanitize=address", f"-I{ROOT}", "main.cc", "-libverbs"],
                   cwd=weft.directory, check=True)
    result = weft("run", "--", "./a.out").expect(1)
    assert result.out == "write: 1\n" and "heap-buffer-overflow" in result.err


@pytest.fixture(scope="module")
def reference(module_weft):
    """What the real kernel makes of the corner cases."""
    scenario = module_weft.write("alone.txtpb", """
        host { name: "a" roce {} } switch { name: "s" } link { between: ["a", "s"] }""")
    lines = module_weft("run", "--vm", scenario, "--", program("corners"),
                        timeout=300).expect().out.splitlines()
    assert len(lines) > 200 and "wrong rkey: 10/0x88" in lines
    return lines


@pytest.mark.parametrize("host", ["", "legacy_verbs_abi: true"], ids=["ioctl", "write"])
def test_corner_cases_are_as_in_a_guest(weft, reference, host):
    result = weft("run", two_hosts(weft, f"privileged: true {host}"), "--",
                  program("corners")).expect()
    assert result.out.splitlines() == reference
    assert "cm-stale-connection: a/mlx5_0 rejected a connection with QP 0xc01" in result.err
