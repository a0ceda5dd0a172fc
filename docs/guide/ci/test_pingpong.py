import pytest

PINGPONG = "ibv_rc_pingpong -g 3 -e -n 100"


@pytest.mark.weft("--strict")
def test_a_lost_packet_is_sent_again(fabric):
    fabric.fault('packet { from: "b" opcode: "RC_SEND_FIRST" nth: 10 } drop {}')
    server = fabric.host("a").serve(PINGPONG)
    fabric.host("b").run(f"{PINGPONG} a")
    assert "100 iters" in server.wait().stdout
    assert fabric.counters("b.")["b.packet_seq_err"] == 1


def test_a_dead_path_is_an_error(fabric):
    fabric.fault('packet { from: "b" } drop {}')
    fabric.host("a").serve(PINGPONG)
    client = fabric.host("b").run(f"{PINGPONG} a", check=False)
    assert "retry counter exceeded" in client.stderr
    assert fabric.findings("retries-exhausted")[0]["host"] == "b"
