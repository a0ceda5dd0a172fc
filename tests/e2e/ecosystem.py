"""The rows of docs/reference/compatibility.md that both kinds of host run."""

import configparser
import dataclasses
import gzip
import pathlib
import re

from support import ROOT
from versions import RDMA_CORE, UCX_PERFTEST


@dataclasses.dataclass
class Pair:
    server: str
    client: str
    # What the client prints when it has done all its work.
    proof: str


def ucx(transport, test):
    server = f"{UCX_PERFTEST} -d mlx5_0:1 -x {transport}"
    return Pair(server, f"{server} -t {test} -n 50 -w 5 {{a}}", r"Final: +50 ")


def same(command, address, proof):
    return Pair(command, f"{command} {address}", proof)


PERFTEST_ROW = r" \d+ +20 +\d"
PAIRS = {
    # With more in flight, UCX 1.18 numbers a buffer that it is still sending.
    "ucx-rc_verbs": ucx("rc_verbs", "put_bw -D zcopy -s 65536 -O 1"),
    "ucx-ud_verbs": ucx("ud_verbs", "am_bw -D bcopy -s 1024"),
    "ucx-rc_mlx5": ucx("rc_mlx5", "am_bw -D bcopy -s 4096"),
    "ucx-rc_mlx5-get": ucx("rc_mlx5", "get -D zcopy -s 65536"),
    "fi_pingpong": same("fi_pingpong -p verbs -e msg -c -I 10 -S 65536", "{a}", r"64k +10 +=10 "),
    "rstream": same("rstream -T v -S 65536 -C 5 -I 2", "-s {a}", r"custom +64k +5 +2 "),
    "uc": same("ibv_uc_pingpong -g 3 -e -c -n 10", "{a}", "10 iters in"),
    "srq": same("ibv_srq_pingpong -g 3 -e -c -n 20", "{a}", "20 iters in"),
    "xrc": same("ib_send_bw -c XRC -x 3 -F -n 20", "{a}", PERFTEST_ROW),
    "time-stamps": same("ibv_rc_pingpong -g 3 -t -N -n 10", "{a}", r"Max receive .* = [1-9]"),
    "ipv6": Pair("rping -s -V -C 3 -a ::", "rping -c -V -v -C 3 -a fe80::57:ff:fe00:1%eth0",
                 "rdma-ping-2: "),
}

# These receivers listen on no port, so their senders try until they have heard enough.
DATAGRAMS = {
    "raw_ethernet_bw": (
        "raw_ethernet_bw -F -n 200 --server -B 02:57:00:00:00:01 -E 02:57:00:00:00:02",
        "raw_ethernet_bw -F -n 200 --client -B 02:57:00:00:00:02 -E 02:57:00:00:00:01",
        r" 1518 +200 +\d"),
    "multicast": ("mckey -m 239.1.1.1 -b {a} -C 10", "mckey -m 239.1.1.1 -b {b} -C 10 -s",
                  "return status 0"),
}


def check(proof, output):
    assert re.search(proof, output) and "invalid data" not in output, output


SUITE = "/usr/bin/python3 tests/run_tests.py --dev mlx5_0 --gid 3 -v 2>suite.log"
PASSING = pathlib.Path(__file__).with_name("rdma_core_passing.ini")
# Each reason that the suite gives for a skip, by the words of the manual that explain it.
SKIPS = {
    "software steering": "DrTable|DrDomain|dr action",
    "crypto": "Crypto login",
    "copy engine": "Create Mlx5DV QP",
    "tag matching": "Tag matching",
    "atomic writes": "Extended QP is not",
    "Atomics on the card's memory": "MEMIC atomic",
    "streams": "DCI caps",
    "scheduling elements": "schedule elements",
    "VARs": "VAR allocation",
    "ECE": "Mapping AH to QP",
    "bonding": "LAG affinity",
    "embedded switch": "switchdev mode|find the PCI device",
    "VFIO": "PCI device must be passed",
    "offloads inside tunnels": "geneve fields",
    "flushes": "additional access flags 258",
    "queues without doorbell records": "no_dbr",
    "receives out of order": "QP OOO",
    "resizing an SRQ": "SRQ resize",
    "memory scheme of paging": "ODPv2",
}
# What is no matter of this card.
NEEDS = "non EFA device|no huge pages|/dev/dri/|cuda-python|not supported on cx5"
# In rdma-core 56, these fail before they find out that there is no software steering. One needs the
# embedded switch, and two need devlink, which a process host lacks.
CANNOT_SKIP = {"test_flow_meter", "test_roce_bth_match_rx", "test_roce_bth_match_tx"}
# Later the first is gone, and the second needs the embedded switch.
ONLY_IN_44 = {"test_odp.OdpTestCase.test_odp_rc_srq_traffic",
              "test_mlx5_flow.Mlx5MatcherTest.test_tx_packet_reformat"}
# The suite makes these mistakes on purpose, and asks for what is absent.
PROVOKED = {"access-denied", "bad-command", "bad-lkey", "bad-rkey", "bad-signature",
            "call-refused", "invalid-packet", "receive-too-small", "receiver-not-ready",
            "unsupported"}


def unpack_suite(directory):
    """rdma-core's own, into the folder `tests`. Debian compresses the longer files."""
    files = list(pathlib.Path("/usr/share/doc/rdma-core/tests").glob("*.py*"))
    assert files, "rdma-core's tests are missing; tools/setup test installs them"
    (directory / "tests").mkdir()
    for file in files:
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (directory / "tests" / file.name.removesuffix(".gz")).write_bytes(text)


def passed_tests(log):
    """Their names, as MODULE.CLASS.TEST. A test's verdict follows its docstring, if it has one."""
    verdicts = re.findall(r"^test\w* \(tests\.([\w.]+)\)(.*?)(?=^test\w* \(tests\.|^-{70})", log,
                          re.MULTILINE | re.DOTALL)
    return {name for name, rest in verdicts if rest.split()[-1] == "ok"}


def check_suite(directory, as_root=True):
    log = (directory / "suite.log").read_text()
    assert re.search(r"^Ran \d+ tests", log, re.MULTILINE), log[-8000:]
    assert set(re.findall(r"^(?:ERROR|FAIL): (\S+)", log, re.MULTILINE)) <= CANNOT_SKIP, log[-8000:]
    pinned = configparser.ConfigParser(allow_no_value=True)
    pinned.optionxform = str
    pinned.read_string(PASSING.read_text())
    required = {*pinned["everywhere"], *(pinned["as root"] if as_root else [])}
    required -= set() if RDMA_CORE[0] == 44 else ONLY_IN_44
    assert sorted(required - passed_tests(log)) == []
    explained = "|".join([NEEDS, *SKIPS.values(), *([] if as_root else ["by root on Ethernet"])])
    reasons = re.findall(r"skipped ['\"].*", log)
    assert [reason for reason in reasons if not re.search(explained, reason)] == []
    manual = "".join((ROOT / "docs/reference" / page).read_text()
                     for page in ["devices/roce.md", "hosts/process.md"])
    assert [feature for feature in SKIPS if feature not in manual] == []
