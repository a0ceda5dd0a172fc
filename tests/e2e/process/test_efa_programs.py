"""Stock libefa and libfabric on two EFA hosts, as processes and in guests."""

import gzip
import pathlib
import re
import shlex

import pytest

import processes
from guests import Guests
from support import ROOT, built
from versions import EFA_STATUSES, LIBEFA_LEAKS_UARS, WHOLE_EFA_FABRIC

SUITE = pathlib.Path("/usr/share/doc/rdma-core/tests")
TWO_HOSTS = 'host { name: "a" efa {} } host { name: "b" efa {} } link { between: ["a", "b"] }'
BOTH = ["processes", "guests"]
# Emulated guests take long over Python, and over libfabric's pools.
SLOW_IN_GUESTS = ["processes", pytest.param("guests", marks=pytest.mark.full)]
ERRORS = ("no reverse AH: {}/14\nwrong rkey: {}/7\nno receive: 13/10\nand then: 0/0\n"
          "RC: Operation not supported")


def srd():
    return built("tests/programs/srd")


def with_newest(command):
    return f"env LD_LIBRARY_PATH={processes.newest('rping').parents[1]}/lib {command}"


class Processes:
    """Runs commands as Guests does, each time in a fabric of its own."""

    def __init__(self, weft):
        self.weft = weft

    def output(self, _host, script):
        return processes.shell(self.weft, script, "--device", "efa", "--out", "out").strip()

    def pair(self, command):
        return [self.weft("run", "--device", "efa", "--strict", "--out", "out", "--pair", "--",
                          *shlex.split(command)).expect().out]

    def findings(self):
        return self.weft.finding_kinds()


@pytest.fixture(scope="module")
def guests(module_weft):
    return Guests(module_weft, TWO_HOSTS)


@pytest.fixture
def hosts(request, weft):
    if request.param == "fresh guests":
        return Guests(weft, TWO_HOSTS)
    return request.getfixturevalue("guests") if request.param == "guests" else Processes(weft)


def on(kinds):
    return pytest.mark.parametrize("hosts", kinds, indirect=True)


@on(BOTH)
def test_device_describes_itself(hosts):
    text = hosts.output("a", "ibv_devinfo -v")
    for line in ["hca_id: efa_0", "transport: unspecified (4)", "vendor_id: 0x1d0f", "max_qp: 256",
                 "vendor_part_id: 61345", "state: PORT_ACTIVE (4)", "max_msg_sz: 0x22e0",
                 "active_mtu: 4096 (5)", "GID[ 0]: fe80:0000:0000:0000:0057:00ff:fe00:0001"]:
        assert line in " ".join(text.split())


@on(BOTH)
@pytest.mark.parametrize("command, result", [
    ("ibv_ud_pingpong -g 0 -n 20 -c", "20 iters"),
    ("ibv_ud_pingpong -g 0 -n 200 -c -e", "200 iters"),
    ("ib_send_bw -c SRD -x 0 -s 8192 -n 600 -F", "8192 600"),
    ("ib_read_bw -c SRD -x 0 -s 65536 -n 200 -F", "65536 200"),
    ("fi_pingpong -p efa -e dgram -I 10 -S 1024 -c", "1k 10 =10"),
])
def test_tool_passes(hosts, command, result):
    assert result in " ".join(hosts.pair(command)[-1].split())
    assert hosts.findings() == set()


@pytest.mark.newest
@on(BOTH)
def test_writes_with_the_newest_rdma_core_land_whole(hosts):
    output = "".join(hosts.pair(with_newest(f"{srd()} write")))
    assert output.count("written to") == output.count("read back") == 2
    assert hosts.findings() == set()


@on(SLOW_IN_GUESTS)
# The newest chooses its efa-direct fabric, whose messages are single packets.
@pytest.mark.parametrize("newest, size, shown", [
    (False, 1024, "1k"), (False, 2 << 20, "2m"),
    pytest.param(True, 1024, "1k", marks=pytest.mark.newest),
    pytest.param(True, 8192, "8k", marks=pytest.mark.newest)])
def test_libfabric_carries_reliable_messages(hosts, newest, size, shown):
    # conda-forge has the library alone, which Debian's programs can use.
    if newest:
        assert "libfabric: 2." in hosts.output("a", with_newest("fi_info --version"))
    command = f"fi_pingpong -p efa -e rdm -I 3 -S {size} -c"
    output = hosts.pair(with_newest(command) if newest else command + WHOLE_EFA_FABRIC)
    assert f"{shown} 3 =3" in " ".join(output[-1].split())


# Its mistakes would leave findings in the guests that other tests share.
@on(["processes", pytest.param("fresh guests", marks=pytest.mark.full)])
def test_rdma_cores_own_tests_pass(hosts):
    directory = hosts.weft.directory / "tests"
    directory.mkdir(exist_ok=True)
    for file in SUITE.glob("*.py*"):
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (directory / file.name.removesuffix(".gz")).write_bytes(text)
    output = hosts.output("a", "PYTHONPATH=. /usr/bin/python3 -B tests/run_tests.py --dev efa_0 "
                               "test_efa_srd test_efadv 2>&1")
    verdict = r"^Ran (16 tests .*\n\nOK|20 tests .*\n\nOK .skipped=1.)$"
    assert re.search(verdict, output, re.MULTILINE), output


@on(BOTH)
@pytest.mark.parametrize("newest", [False, pytest.param(True, marks=pytest.mark.newest)])
def test_lists_longer_than_a_batch_go_round_the_send_queue(hosts, newest):
    command = "ib_send_bw -c SRD -x 0 -F -s 64 -t 64 -l 40 -Q 40 -n 400"
    output = hosts.pair(with_newest(command) if newest else command)
    assert "64 400" in " ".join(output[-1].split())
    assert hosts.findings() == set()


@pytest.mark.full
@pytest.mark.newest
def test_libfabrics_own_data_path_goes_round_the_send_queue(weft):
    command = with_newest("fi_pingpong -p efa -e rdm -I 2100 -S 64 -c")
    assert "64 2k =2k" in " ".join(Processes(weft).pair(command)[-1].split())


@pytest.mark.newest
def test_libfabric_2_carries_tagged_messages(weft):
    command = with_newest("fi_pingpong -p efa -e rdm -m tagged -I 3 -S 1024 -c")
    assert "1k 3 =3" in " ".join(Processes(weft).pair(command)[-1].split())


@on(BOTH)
def test_a_cq_raises_one_event_for_each_time_that_it_is_armed(hosts):
    assert hosts.output("a", f"{srd()} events").splitlines() == [
        f"armed {times} times: {times} events" for times in (0, 1, 5)]


def test_a_refused_send_that_is_repeated_gives_no_finding(weft):
    assert processes.shell(weft, f"{srd()} resend", "--device", "efa", "--strict",
                           "--out", "out") == "13\n0\n"
    assert weft.report()["counters"]["a.rnr_naks"] == 3


def test_open_mpi_reduces_through_libfabric(weft):
    output = weft("run", "--device", "efa", "--strict", "--out", "out", "--", "mpirun",
                  "--allow-run-as-root", "--host", "a,b", "--bind-to", "none",
                  "--mca", "plm_rsh_agent", "weft-ssh", "--mca", "mpi_yield_when_idle", "1",
                  "--mca", "pml", "cm", "--mca", "mtl", "ofi",
                  "--mca", "mtl_ofi_provider_include", "efa",
                  "/usr/bin/python3", ROOT / "tests/programs/all_reduce.py", timeout=120)
    assert "a agrees" in output.expect().out and "b agrees" in output.out
    assert weft.report()["counters"]["b.rx_bytes"] > 8 * 200_000


@on(BOTH)
def test_mistakes_give_the_vendors_codes(hosts):
    assert hosts.output("a", f"{srd()} errors") == ERRORS.format(*EFA_STATUSES)
    assert hosts.findings() >= {"no-reverse-ah", "bad-rkey", "receiver-not-ready"}


@pytest.mark.newest
@on(BOTH)
def test_the_newest_libefa_tells_errors_apart_and_leaks_no_uar(hosts):
    assert hosts.output("a", with_newest(f"{srd()} errors")) == ERRORS.format(11, 10)
    assert hosts.output("a", with_newest(f"{srd()} reopen 300")) == "all opened"
    assert "uars-exhausted" not in hosts.findings()


@on(BOTH)
def test_attributes_that_the_device_does_not_keep_are_not_supported(hosts):
    assert hosts.output("a", f"{srd()} attributes") == "query 95, timeout 95, P_Key 95"


@on(BOTH)
def test_256th_open_fails_with_the_old_libefa(hosts):
    # The end of a program frees what it leaked.
    twice = f"{srd()} reopen 300; {srd()} reopen 300"
    expected = "open 256: Cannot allocate memory" if LIBEFA_LEAKS_UARS else "all opened"
    assert hosts.output("a", twice).splitlines() == [expected] * 2
    assert ("uars-exhausted" in hosts.findings()) == LIBEFA_LEAKS_UARS


def test_process_that_is_killed_mid_stream_leaves_nothing_on_the_device(weft):
    script = ("ib_read_bw -c SRD -x 0 -F -D 100 >/dev/null & server=$!;"
              "until timeout -s KILL 2 ib_read_bw -c SRD -x 0 -F -D 100 {a} >/dev/null 2>&1;"
              "[ $? = 137 ]; do :; done; kill -9 $server || :; wait;"
              f"{srd()} reopen 255")
    assert Processes(weft).output("a", script) == "all opened"
    assert weft.report()["counters"]["a.rdma_read_wrs"] > 0


def test_driver_counts_and_reloads_without_complaint(guests):
    counters = "/sys/class/infiniband/efa_0"
    guests.output("b", "dmesg --clear")
    guests.pair("ibv_ud_pingpong -g 0 -n 5 -e")
    shown = guests.output("b", f"cat {counters}/ports/1/hw_counters/recv_wrs")
    assert int(shown) == guests.counter("b.recv_wrs") >= 5
    guests.wait_until("b", f"grep -qv ^0 {counters}/hw_counters/keep_alive_rcvd")
    assert guests.output("b", "rmmod efa; dmesg --level=err,warn | grep -i efa || true") == ""
    assert guests.objects("b") == {}
    guests.output("b", "modprobe efa")
    guests.pair("ibv_ud_pingpong -g 0 -n 5 -e")


@pytest.mark.full
def test_driver_lists_the_pages_of_a_huge_region_indirectly(weft):
    # The list of its pages is longer than the kernel can allocate in one piece.
    result = weft("run", "--vm", "--strict",
                  weft.write("s.txtpb", 'host { name: "a" efa {} memory: "3GiB" }'),
                  "--", srd(), "region", (2 << 30) + (1 << 20), timeout=600)
    assert result.expect().out == "sent\n"


@pytest.mark.full
def test_the_newest_driver_reads_the_network_statistics(weft):
    guests = Guests(weft, TWO_HOSTS, "--kernel", "backports",
                    "--fault", 'packet { from: "b" opcode: "SRD_SEND_ONLY" nth: 2 } drop {}')
    guests.pair("ib_send_bw -c SRD -x 0 -F -s 64 -n 10")
    shown = guests.output("b", "cd /sys/class/infiniband/efa_0/ports/1/hw_counters; "
                               "cat retrans_pkts retrans_bytes retrans_timeout_events")
    assert shown.split() == ["1", "64", "1"]
    assert guests.output("b", "dmesg --level=err,warn | grep -i 'efa' | grep -v taint || :") == ""
