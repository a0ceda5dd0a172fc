"""--strict fails a run that tested no RDMA, and passes one that recovered by design."""

import re

import pytest

from processes import program, serve
from versions import UCX_PERFTEST

SERVER = "ibv_devinfo >/dev/null; exec nc -l 7000"
TALK = "echo hello | nc -N {a} 7000"


@pytest.mark.parametrize("options", [[], ["--device", "efa"], ["--vm"]], ids=" ".join)
def test_programs_that_open_their_cards_and_use_tcp_fail(weft, options):
    result = weft("run", "--strict", "--out", "out", *options, "--server", SERVER, "--",
                  "sh", "-c", f"ibv_devinfo >/dev/null; {TALK}", timeout=900).expect(1)
    assert "a| hello" in result.out
    assert weft.finding_kinds() == {"no-rdma-traffic"}


def test_ucx_that_falls_back_to_tcp_fails(weft):
    result = weft("run", "--strict", "--server", UCX_PERFTEST, "--", *UCX_PERFTEST.split(), "{a}",
                  "-t", "tag_lat", "-n", "20", "-w", "2", env={"UCX_NET_DEVICES": "eth0"})
    assert "weft: no-rdma-traffic: " in result.expect(1).err


def test_rdma_between_other_hosts_or_within_one_hides_no_fallback(weft):
    script = f"""
        weft-ssh h0 rping -s -C 1 & until weft-ssh h1 rping -c -C 1 -a h0; do :; done
        weft-ssh h2 '{program("lives")} orphan; exec nc -l 7000' &
        until weft-ssh h3 'ibv_devinfo; echo | nc -N h2 7000'; do :; done; wait"""
    result = weft("run", weft.write("four.txtpb", "star { hosts: 4 }"), "--strict", "--",
                  "sh", "-c", script).expect(1)
    assert result.err.count("no-rdma-traffic: ") == 1 and "h2 and h3 ran" in result.err


def test_hosts_that_only_query_their_cards_pass(weft):
    weft("run", "--strict", "--", "sh", "-ec", "ibv_devinfo; weft-ssh b ibv_devinfo").expect()


@pytest.mark.parametrize("story", ["late-rtr", "late-receive"])
def test_what_the_transport_recovers_from_is_no_finding(weft, story):
    result = weft("run", "--strict", "--out", "out", "--trace", "--", program("lives"), story)
    assert result.expect().out == "status: 0\n"
    assert weft.finding_kinds() == set()
    counters = weft.report()["counters"]
    assert counters["a.roce_adp_retrans"] + counters["a.rnr_nak_retry_err"] > 0
    assert '"finding"' not in (weft.directory / "out/trace.json").read_text()


def test_a_long_wait_for_a_receive_is_a_remark(weft):
    errors = weft("run", "--strict", "--", program("lives"), "late-receive").expect().err
    assert re.search(r"slow-qp: a/mlx5_0 QP \w+ lost [\d.]+ m?s to RNR waits", errors), errors


def test_a_finding_that_was_printed_is_withdrawn_in_words(weft):
    fabric = serve(weft)
    waiting = weft.start("on", "a", "--", program("lives"), "receive-on-cue")
    fabric.wait_for("weft: receiver-not-ready: a/mlx5_0 QP")
    weft.write("cue", "")
    waiting.wait().expect()
    fabric.wait_for("weft: receiver-not-ready: a/mlx5_0 has recovered")
    assert "receiver-not-ready" not in weft("ctl", "status").expect().out
