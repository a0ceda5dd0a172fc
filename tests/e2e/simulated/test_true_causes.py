"""Under a random fault or a broken topology, the cause that is named is the true one."""

import random
import re

import pytest

from simulated import Run

SEEDS = range(60)


def fabric(hosts, joined=True, delay="1us"):
    """Each host has a switch of its own, and those meet at `top`."""
    text = 'switch { name: "top" }'
    for host in "abc":
        text += f"""host {{ name: "{host}" {hosts} }} switch {{ name: "s{host}" }}
                    link {{ between: ["{host}", "s{host}"] }}"""
        if joined or host != "b":
            text += f'link {{ between: ["s{host}", "top"] delay: "{delay}" }}'
    return text


def fatal_fault(draw):
    sender = draw.choice("ab")
    link = draw.choice(['["a", "sa"]', '["sa", "top"]', '["top", "sb"]', '["sb", "b"]'])
    start = draw.choice(["", f'at: "{draw.randrange(1, 40)}us"'])
    return draw.choice([
        f'{start} packet {{ from: "{sender}" }} drop {{}}',
        f'{start} packet {{ from: "{sender}" }} corrupt {{}}',
        f'{start} packet {{ from: "{sender}" }} delay {{ by: "{draw.randrange(5, 9)}s" }}',
        f"{start} link_down {{ between: {link} }}",
        f'{start} link_slow {{ between: {link} delay: "{draw.choice([600, 1000])}ms" }}',
        f'{start} switch_down {{ name: "{draw.choice(["sa", "sb", "top"])}" }}',
        f'{start} partition {{ hosts: ["{sender}"] }}',
    ])


def harmless_fault(draw):
    return draw.choice([
        f'packet {{ from: "{draw.choice("ab")}" }} delay {{ by: "{draw.randrange(1, 9)}us" }}',
        'packet { from: "a" } duplicate { copies: 1 }',
        'packet { from: "c" } drop {}',
        'link_slow { between: ["c", "sc"] delay: "1s" }',
        'packet { from: "a" } mark_ecn {}',
    ])


def flow(draw, efa):
    operation = draw.choice(["SEND", "READ", "WRITE"])
    # With the standard's timer, a QP waits for half a second in all.
    return (f'flow {{ name: "f" from: "a" to: "b" op: {operation} size: "4KiB" count: 2000 }}',
            "efa {}" if efa else "roce { adaptive_retransmission: false }")


def silences(run):
    found = [finding for finding in run.report["findings"]
             if finding["kind"] in ("retries-exhausted", "peer-unreachable")]
    assert found, run.report["findings"]
    return found


@pytest.mark.parametrize("action", ['fatal_error { host: "b" }',
                                    'pcie_error { host: "b" severity: FATAL }'])
def test_a_peer_whose_efa_has_failed_is_named(weft, action):
    run = Run(weft, 'flow { from: "a" to: "b" count: 900 }', "--device", "efa",
              "--fault", f'at: "1ms" {action}')
    assert "lost because b/efa_0 has failed" in silences(run)[0]["text"]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_fatal_fault_is_named_and_not_a_harmless_one(weft, seed):
    draw = random.Random(seed)
    text, hosts = flow(draw, efa=seed % 3 == 0)
    faults = [harmless_fault(draw)]
    place = draw.randrange(2)
    faults.insert(place, fatal_fault(draw))
    run = Run(weft, fabric(hosts) + text + "".join(f"fault {{ {one} }}" for one in faults))
    for finding in silences(run):
        assert finding.get("fault") == f"fault {place + 1}", (faults, finding["text"])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape, words", [
    ({"joined": False}, "No links lead from a to b"),
    ({"delay": "400ms"}, r"A round trip on its path takes 1\.6"),
])
def test_a_broken_topology_is_named(weft, seed, shape, words):
    text, hosts = flow(random.Random(seed), efa=seed % 2 == 0)
    for finding in silences(Run(weft, fabric(hosts, **shape) + text)):
        assert re.search(words, finding["text"]) and "fault" not in finding


def test_copies_of_a_nak_are_named(weft):
    run = Run(weft, 'flow { from: "a" to: "b" size: "256KiB" }',
              "--fault", 'packet { from: "a" nth: 3 } reorder {}',
              "--fault", 'packet { from: "b" nth: 1 } duplicate { copies: 7 }')
    assert "fault 2 makes copies of a NAK" in run.findings["retries-exhausted"]


@pytest.mark.parametrize("scenario, cause", [
    ('flow { from: "a" to: "b" } fault { packet { from: "b" nth: 1 } drop {} }', "timeouts"),
    ('flow { from: "a" to: "b" size: "64MiB" }'
     'fault { packet { from: "a" every: 50 round: 0 } drop {} }', "go-back-N"),
    ('star { hosts: 9 switch { pfc: true } roce { congestion_control: NONE } }'
     'traffic { pattern: INCAST size: "4MB" }', "pauses"),
    ('flow { from: "a" to: "b" size: "8" count: 20000 regions { size: "1MiB" count: 4000 } }',
     "cache misses"),
])
def test_what_dominates_a_slow_qp_is_named_and_fails_no_run(weft, scenario, cause):
    run = Run(weft, scenario, "--strict", status=0)
    remark = run.report["remarks"][0]
    assert remark["kind"] == "slow-qp"
    assert re.match(rf"QP \w+ lost \S+ \w+ to {cause}", remark["text"])


def test_a_flow_at_full_speed_gets_no_remark(weft):
    assert Run(weft, 'flow { from: "a" to: "b" size: "1MiB" count: 9 }').report["remarks"] == []
