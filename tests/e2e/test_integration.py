"""Weft in other people's test suites: the doctor, JSON, the schema and the pytest plug-in."""

import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import pytest

from support import ROOT, built

EXAMPLES = ROOT / "docs/guide/ci"
# Starts a program for which the system call of that number fails with EPERM, as in a container.
REFUSING = """
import ctypes, os, struct, sys
LOAD, EQUAL, RETURN, ERRNO, ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7fff0000
steps = [(LOAD, 0, 0, 0), (EQUAL, 0, 1, int(sys.argv[1])), (RETURN, 0, 0, ERRNO | 1),
         (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0
assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
PTRACE, PROCESS_VM_WRITEV, SECCOMP = 101, 311, 317


def refusing(call):
    return [sys.executable, "-c", REFUSING, str(call)]


def test_the_doctor_passes_a_machine_that_runs_these_tests(weft):
    out = weft("doctor").expect(0).out
    assert re.search(r"^ok +kernel +Linux", out, re.M) and "MISSING" not in out


@pytest.mark.parametrize("call, cure", [(SECCOMP, "allows seccomp"),
                                        (PROCESS_VM_WRITEV, "ptrace_scope")])
def test_a_run_that_cannot_work_says_what_the_doctor_says(weft, call, cure):
    out = weft("doctor", launcher=refusing(call)).expect(1).out
    lack = re.search(r"^MISSING .*  (process hosts .*)", out, re.M)[1]
    assert cure in lack
    assert lack in weft("run", "--", "true", launcher=refusing(call)).expect(125).err


@pytest.mark.parametrize("launcher, subject", [
    (refusing(PTRACE), "ptrace"), (["taskset", "1"], "cores"),
    (["prlimit", "--nofile=64"], "open files")], ids=["ptrace", "cores", "files"])
def test_the_doctor_names_what_limits_only_some_runs(weft, launcher, subject):
    assert re.search(f"^limited +{subject} ", weft("doctor", launcher=launcher).expect(0).out, re.M)


def test_ctl_answers_in_json(weft):
    weft.start("serve").wait_for("is ready")

    def ask(*request):
        return json.loads(weft("ctl", "--json", *request).expect().out)

    weft("ctl", "--json", "fault", 'link_down { between: ["b", "s"] }').expect()
    server = weft.start("on", "a", "--", "stdbuf", "-oL", "ibv_rc_pingpong", "-g", "3")
    server.wait_for("local address")
    status = ask("status")
    assert [(host["name"], host["link_up"]) for host in status["hosts"]] == [("a", True),
                                                                             ("b", False)]
    assert status["hosts"][0]["objects"]["QPs"] == 2
    assert status["faults"][0]["fired"] == 1
    assert [finding["kind"] for finding in status["findings"]] == ["injected-fault"]
    assert ask("counters", "b.link_down_ev") == {"b.link_down_events_phy": 1}
    assert all(wait["where"] == "a/mlx5_0" for wait in ask("waits"))


@pytest.mark.parametrize("number", ["9", "0", "x"])
def test_a_listening_descriptor_must_be_open_for_writing(weft, number):
    assert "--listening-fd" in weft("on", "--listening-fd", number, "a", "--", "true").expect(2).err


def test_a_failure_in_junit_has_its_findings_and_their_source_line(weft):
    weft("run", "--strict", "--out", "out", "--", "weft-mistake", "buffer-reused").expect(1)
    case = ElementTree.parse(weft.directory / "out/junit.xml").find(".//testcase[@name='run']")
    assert case.get("file").endswith("roce.cc")
    assert f"BufferReused at roce.cc:{case.get('line')}" in case.find("failure").text


def test_the_json_schema_agrees_with_the_loader(weft):
    printed = subprocess.check_output([built("tools/dev/manual/manual"), "--json-schema"])
    schema = json.loads(printed)
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    good = {"$schema": "scenario.schema.json", "star": {"hosts": 3},
            "traffic": [{"pattern": "INCAST", "size": "4KiB"}], "fault": {"at": "1s", "drop": {}}}
    for change, valid in [({}, True), ({"stars": {}}, False), ({"star": {"hosts": "many"}}, False),
                          ({"traffic": [{"pattern": "OUTCAST"}]}, False)]:
        scenario = {**good, **change}
        assert validator.is_valid(scenario) == valid
        weft("check", weft.write("scenario.json", json.dumps(scenario))).expect(0 if valid else 2)


def with_plugin(weft, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "pytest_weft", "-p", "no:cacheprovider", "-c",
         "/dev/null", "--rootdir=.", f"--weft={weft.program}", *arguments],
        env={**weft.environment, "PYTHONPATH": ROOT / "tools/pytest", "PYTEST_ADDOPTS": "",
             "TMPDIR": weft.directory, "PYTHONDONTWRITEBYTECODE": "1"},
        cwd=weft.directory, text=True, capture_output=True, timeout=120)
    return done.stdout + done.stderr


def test_the_guides_pytest_example_passes(weft):
    assert " 2 passed " in with_plugin(weft, EXAMPLES / "test_pingpong.py")
    assert not (weft.directory / "weft-results").exists()


FAILING = """
import pytest

def test_hangs(fabric):
    server = fabric.host("a").serve("ibv_rc_pingpong -g 3 -e")
    fabric.fault('packet { from: "b" } drop {}')
    fabric.host("b").run("ibv_rc_pingpong -g 3 -e a")

@pytest.mark.weft("--strict")
def test_passes_but_for_the_sanitizer(fabric):
    fabric.host("a").run("weft-mistake buffer-reused")

@pytest.mark.weft("no-such-scenario")
def test_has_no_fabric(fabric):
    pass

def test_never_listens(fabric):
    fabric.host("a").serve("echo oh; exit 3")
"""


def test_the_plug_in_gives_a_failed_test_its_findings_and_its_report(weft):
    out = with_plugin(weft, weft.write("test_it.py", FAILING), "--junitxml=junit.xml")
    assert "3 failed, 1 error" in out, out
    said = {case.get("name"): case[0].text
            for case in ElementTree.parse(weft.directory / "junit.xml").iter("testcase")}
    assert "retries-exhausted" in said["test_hangs"]
    assert re.search(r"roce.cc:\d+", said["test_passes_but_for_the_sanitizer"])
    assert "cannot read the scenario" in said["test_has_no_fabric"]
    assert "status 3, and never listened" in said["test_never_listens"]
    page = re.search("report: (.*)", said["test_hangs"])[1]
    assert "retries-exhausted" in (weft.directory / page).read_text()


@pytest.mark.full
def test_the_guides_ctest_example_passes(weft):
    for command in (["cmake", "-S", EXAMPLES, "-B", ".", f"-DWEFT={weft.program}"], ["ctest"]):
        out = subprocess.check_output(command, cwd=weft.directory, env=weft.environment, text=True)
    assert "100% tests passed, 0 tests failed out of 2" in out
