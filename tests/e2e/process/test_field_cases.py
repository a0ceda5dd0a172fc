"""The library's failures: each shows its symptom and its finding, and its cure is healthy."""

import dataclasses
import re

import pytest

import processes
from guests import PATIENCE
from support import ROOT
from versions import EFA_STATUSES, LIBEFA_LEAKS_UARS

LIBRARY = ROOT / "scenarios/library"


@dataclasses.dataclass
class Case:
    # Patterns. What programs print, and a line "NAME STATUS/VENDOR_ERROR" for each flow.
    symptom: str
    # Every kind of finding, but for `injected-fault`, with a pattern for its text.
    findings: dict
    guests: bool = False


def lost_because(cause):
    return f"lost because {re.escape(cause)}"


IDLE_PEER = {"stalled": "got no further", "waiting": "has nothing to send"}
CASES = {
    "registration-hangs": Case(r"\A(a\|.*\n)*\Z",
                               {"stalled": "got no further", "qp-not-ready": "",
                                "waiting": "for a peer on TCP port"}),
    "registration-fails": Case("Couldn't register MR", {}),
    "dma-bits": Case("write LOC_PROT_ERR/0x51", {"dma-refused": "wider than .* dma_bits"}),
    "link-local-gid": Case(r"(?s)remote address.*GID fe80:.*retry counter exceeded \(12\)", {
        "unroutable-gid": "Use GID index 3", "retries-exhausted": lost_because("r cannot route")}),
    "huge-pages": Case("ibv_reg_mr: Invalid argument", {}, guests=True),
    "translation-entries": Case("ibv_reg_mr: Cannot allocate memory",
                                {"translation-entries-exhausted": "",
                                 "driver-error": "CREATE_MKEY"}, guests=True),
    "ntb-link-never-up": Case(r"\(12\)", {
        "ntb-window-too-small": r"(?s)bar45_bits: 35.*falls back from state 5 \(ready\)",
        "retries-exhausted": "the link is down"}),
    "ntb-small-window": Case("ping (?!OK)", {"ntb-window-too-small": "", "flow-failed": "not up"}),
    "no-provider": Case("No IB devices found", {"no-provider": "ntrdma.driver is missing"}),
    "efa-reopen": Case("call 256: Cannot allocate memory",
                       {"uars-exhausted": "255 mappings of /dev/infiniband/uverbs0"}),

    "peer-gone": Case(r"12/0x81.*\n.* 5/0xf9.*\n.* 5/0xf9", {
        "unknown-qp": "", "retries-exhausted": lost_because("a/mlx5_0 has no such QP")}),
    "path-gone": Case("write RETRY_EXC_ERR/0x81",
                      {"retries-exhausted": lost_because("the link between b and s is down")}),
    "switch-mtu": Case("small OK/0x0\nlarge RETRY_EXC_ERR/0x81", {
        "mtu-mismatch": "MTU of 1500",
        "retries-exhausted": lost_because("s has too small an MTU")}),
    "no-receive": Case("send RNR_RETRY_EXC_ERR/0x87", {"receiver-not-ready": "no receive posted"}),
    "bad-rkey": Case("10/0x88", {"bad-rkey": "deregistered"}),
    "access-denied": Case("9/0x8a", {"access-denied": "IBV_ACCESS_REMOTE_WRITE"}),
    "bad-lkey": Case("4/0x52", {"bad-lkey": "no region has that key"}),
    "dma-refused": Case("write LOC_PROT_ERR/0x51", {"dma-refused": "ACS or an IOMMU"}),
    "memlock-limit": Case("Couldn't register MR", {"memlock-limit": "limit of 1 MiB"}),
    "lossy-class": Case("incast-0 OK", {"lossy-class": "PFC covers other priorities"}),
    "gid-changed": Case(r"(?s)(?=.*PORT_ERR)(?=.*GID_CHANGE)(?=.*PORT_ACTIVE).*gids/4:",
                        {"gid-changed": "no longer at 3"}, guests=True),

    "efa-security-group": Case("hello RESP_TIMEOUT_ERR/0xf", {
        "peer-unreachable": '(?s)"cluster" has no outbound rule.*a security group blocks them'}),
    "efa-rules-revoked": Case("stream RESP_TIMEOUT_ERR/0xd",
                              {"peer-unreachable": "answered before"}),
    "efa-no-reverse-ah": Case(f"{EFA_STATUSES[0]}/0xe", {"no-reverse-ah": ""}),
    "efa-bad-rkey": Case(f"{EFA_STATUSES[1]}/0x7", {"bad-rkey": ""}),
    "efa-no-receive": Case("13/0xa", {"receiver-not-ready": ""}),
    "efa-order": Case(r"message \d+ came in place of message \d+", {}),
    "efa-no-rc": Case("ibv_create_qp: Operation not supported",
                      {"call-refused": "does not offer qp_type IBV_QPT_RC"}),

    "ntb-split-window": Case("Invalid argument", {}, guests=True),
    "ntb-window-miss": Case("read back ff ff ff ff", {"ntb-window-miss": "link"}, guests=True),

    "endless-rnr": Case(r"\A\Z", {**IDLE_PEER, "receiver-not-ready": "wait for ever",
                                  "waiting": "(?s)to post a receive.*no receive posted"}),
    "cq-not-armed": Case(r"\A\Z", {**IDLE_PEER, "cq-not-polled": "not armed again"}),
    "qp-not-ready": Case(r"\A\Z", {"stalled": "", "qp-not-ready": "is still in INIT",
                                   "waiting": "has not brought that QP to RTR"}),
    "unsignalled-sends": Case("the queue is full", {**IDLE_PEER, "send-queue-full": "16 requests",
                                                    "call-refused": "send queue .* is full"}),
    "qp-mismatch": Case("12/0x81", {"qp-mismatch": "dest_qp_num",
                                    "retries-exhausted": "The answers are lost"}),
    "psn-mismatch": Case("12/0x81", {"psn-mismatch": "expects PSN 0x0 first.*began with 0x1000",
                                     "retries-exhausted": "expects other PSNs"}),
    "path-mtu-mismatch": Case("9/0x8a", {"mtu-mismatch": "its path MTU is 4096"}),
    "pfc-deadlock": Case("flow0 RETRY_EXC_ERR", {"pfc-deadlock": "s0 > s1 > s2 > s3 > s4 > s0",
                                                 "retries-exhausted": "ring of pauses"}),
}


def seen(result, report):
    """All that a user would see on real hardware."""
    programs = [re.sub(r"(?m)^weft: .*\n(  .*\n)*", "", result.out + result.err)
                ] if report["commands"] else []
    flows = [f"{flow['name']} {flow['status']}/{flow['vendor_error']:#x}\n"
             for flow in report["flows"]]
    return "".join(programs + flows)


def findings(report):
    texts = {}
    for finding in report["findings"]:
        texts[finding["kind"]] = texts.get(finding["kind"], "") + finding["text"] + "\n"
    texts.pop("injected-fault", None)
    return texts


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.full] * case.guests) for name, case in CASES.items()])
def test_symptom_finding_and_cure(weft, name):
    case = CASES[name]
    call = ("run", name, "--timeout", PATIENCE if case.guests else 30)
    ill = weft.start(*call, "--out", "ill")
    cured = weft.start(*call, "--out", "cured", "--cure")

    # A newer rdma-core is this one's cure, so the scenario misses its symptom.
    mended = name == "efa-reopen" and not LIBEFA_LEAKS_UARS
    if mended:
        case = Case("done", {})
    result = ill.wait(3 * PATIENCE).expect(1 if mended else 0)
    assert re.search(case.symptom, seen(result, weft.report("ill"))), ill.err
    found = findings(weft.report("ill"))
    assert found.keys() == case.findings.keys(), ill.err
    for kind, pattern in case.findings.items():
        assert re.search(pattern, found[kind]), ill.err

    cured.wait(3 * PATIENCE).expect()
    report = weft.report("cured")
    assert report["ended_by"] == "finished" and findings(report) == {}, cured.err
    assert all(flow["status"] == "OK" for flow in report["flows"])


def test_every_scenario_with_a_cure_is_a_case():
    curable = {file.stem for file in LIBRARY.glob("*.txtpb") if "\ncure {" in file.read_text()}
    assert curable == set(CASES)


@pytest.mark.parametrize("device, mistake, symptom, finding", [
    ("roce", "wrong-rkey", "10/0x88", "bad-rkey: .*no region has that key"),
    ("roce", "rkey-of-other-pd", "10/0x88", "bad-rkey: .*another protection domain"),
    ("roce", "beyond-remote-region", "10/0x88", "bad-rkey: "),
    ("roce", "region-without-remote-write", "10/0x88", "bad-rkey: .*IBV_ACCESS_REMOTE_WRITE"),
    ("roce", "beyond-local-region", "4/0x53", "bad-lkey: "),
    ("roce", "region-without-local-write", "4/0x33", "bad-lkey: .*IBV_ACCESS_LOCAL_WRITE"),
    ("roce", "responder-serves-no-read", "9/0x8a", "access-denied: .*max_dest_rd_atomic is 0"),
    ("roce", "peer-in-init", "12/0x81", "retries-exhausted: .*has not brought that QP to RTR"),
    ("roce", "buffer-reused", "done", r"(?s)buffer-changed-in-flight: .*BufferReused at roce.cc"),
    ("efa", "efa-asks-for-srq", "ibv_create_srq: Operation not supported", None),
])
def test_other_forms_of_a_mistake(weft, device, mistake, symptom, finding):
    call = ("run", "--device", device, "--strict", "--", "weft-mistake", mistake)
    result = weft(*call).expect(1)
    assert symptom in result.out + result.err, result.err
    assert finding is None or re.search(finding, result.err), result.err
    weft(*call, "--mended").expect()


@pytest.mark.newest
def test_a_newer_libefa_cures_the_256th_open(weft):
    newest = {"LD_LIBRARY_PATH": f"{processes.newest('rping').parents[1]}/lib"}
    weft("run", "--device", "efa", "--strict", "--", "weft-mistake", "efa-reopens",
         env=newest).expect()


def test_across_a_router_ib_read_bw_fails_with_gid_0_and_works_with_rdma_cm(weft):
    routed = processes.two_hosts(weft, middle="router")
    weft("run", routed, "--out", "out", "--pair", "--",
         *"ib_read_bw -F -n 5 -u 10 -x 0".split()).expect(1)
    assert "unroutable-gid" in weft.finding_kinds()
    processes.pair(weft, "ib_read_bw -F -n 5 -R", None, routed)
    processes.pair(weft, "rping -s -C 1", "rping -c -C 1 -a {a}", routed)


@pytest.mark.full
@pytest.mark.parametrize("name, settings, output", [
    ("small-vm", [], "10 iters"),
    ("small-vm", ["--set", "host.memory=2GiB"], "10 iters"),
    ("ntb-late-driver", [], "again: the link is up")])
def test_what_failed_in_the_field_for_no_fault_of_the_hardware_works(weft, name, settings, output):
    assert output in weft("run", name, *settings, "--timeout", PATIENCE, "--out", "out",
                          timeout=3 * PATIENCE).expect().out
    assert weft.finding_kinds() == set()


def test_the_library_lists_and_shows_its_files(weft):
    files = {file.stem: file.read_text() for file in LIBRARY.glob("*.txtpb")}
    listed = dict(line.split(maxsplit=1) for line in weft("library").expect().out.splitlines())
    assert listed == {name: text.splitlines()[0].removeprefix("# ") for name, text in files.items()}
    assert all(summary.endswith(".") for summary in listed.values())
    assert weft("library", "bad-rkey").expect().out == files["bad-rkey"]
    assert 'did you mean "bad-rkey"' in weft("library", "bad-rky").expect(2).err


def test_the_scenarios_for_guests_are_valid(weft):
    for name in [name for name, case in CASES.items() if case.guests]:
        weft("check", name).expect()
        weft("check", name, "--cure").expect()


def test_a_file_comes_before_the_library_and_a_folder_does_not(weft):
    weft.write("incast", 'flow { name: "mine" from: "a" to: "b" }')
    assert "mine" in weft("run", "incast").expect().out
    assert "has no `cure`" in weft("run", "incast", "--cure").expect(2).err
    (weft.directory / "latency").mkdir()
    assert "ping" in weft("run", "latency").expect().out
