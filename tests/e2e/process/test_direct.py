"""What only libmlx5 offers, or only its cards: DEVX, DC, paging, device memory and signatures."""

import re

import pytest

from processes import program, two_hosts
from support import ROOT

EXPECTED = dict(re.findall(r"^\[(.*)\]\n((?:.+\n)*)",
                           (ROOT / "tests/e2e/direct.expected").read_text(), re.MULTILINE))
PROVOKED = {
    "devx": {"bad-command", "call-refused"},
    "dc": {"receiver-not-ready", "bad-dc-key", "retries-exhausted", "bad-rkey",
           "bad-qp-transition"},
    "paging": {"paging-failed", "call-refused"},
    "one-fault": set(),
    "memory": {"resources-exhausted", "bad-rkey", "call-refused"},
    "ethernet": set(),
    "bypass": set(),
    "signatures": {"bad-signature"},
}


def direct(weft, part, *options):
    return weft("run", two_hosts(weft, "privileged: true"), "--out", "out", *options, "--",
                program("direct"), part)


@pytest.mark.parametrize("part", PROVOKED)
def test_on_a_process_host(weft, part):
    assert direct(weft, part).expect().out == EXPECTED[part]
    assert weft.finding_kinds() == PROVOKED[part]


def test_a_guest_prints_the_same(weft):
    scenario = weft.write("alone.txtpb", """
        host { name: "a" roce {} } switch { name: "s" } link { between: ["a", "s"] }""")
    script = "; ".join(f"{program('direct').resolve()} {part}" for part in EXPECTED)
    result = weft("run", "--vm", scenario, "--", "sh", "-ec", script, timeout=300).expect()
    assert result.out == "".join(EXPECTED.values())


def test_a_hang_names_the_qp_that_commands_made(weft):
    result = direct(weft, "devx-waits", "--timeout", "3s").expect(124)
    assert re.search(r"waiting: a/mlx5_0 QP 0x1\w\w ", result.err)


def test_only_the_first_use_of_a_page_faults(weft):
    direct(weft, "one-fault", "--strict").expect()
    assert weft.report()["counters"]["a.page_faults"] == 1


def test_a_fault_fails_paging(weft):
    output = direct(weft, "one-fault", "--fault", 'fail_paging { host: "a" }').expect().out
    assert output == "absent: local protection error\nagain: success\nprefetched: success\n"
    assert weft.finding_kinds() == {"injected-fault", "paging-failed"}
    assert weft.report()["counters"]["a.failed_page_faults"] == 1


def test_a_fault_slows_paging(weft):
    def seconds(*options):
        assert direct(weft, "one-fault", "--clock", "virtual", *options).expect().out == (
            EXPECTED["one-fault"])
        return weft.report()["simulated_ns"] / 1e9

    assert seconds() < 0.5 <= seconds("--fault", 'slow_paging { host: "a" by: "500ms" }')
