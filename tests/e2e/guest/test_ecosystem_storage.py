"""The kernel's storage protocols between two guests, as the library's scenarios set them up."""

import pytest

from guests import PATIENCE


pytestmark = pytest.mark.full


def run(weft, name, *options):
    return weft("run", name, "--out", "out", *options, timeout=5 * PATIENCE).expect().out


def fio_verified(output):
    return "err= 0" in output and "READ:" in output and "disconnected 1 controller" in output


def test_nfs_keeps_every_byte(weft):
    assert "the file came back whole" in run(weft, "nfs", "--strict")


def test_nvme_keeps_every_byte(weft):
    assert fio_verified(run(weft, "nvme", "--strict"))


def test_nvme_keeps_them_through_loss_and_a_link_flap(weft):
    loss = "packet { probability: 0.01 } drop {}"
    # With the timeout that rdma_cm chooses, a QP keeps trying for 15 s.
    flap = """packet { from: "a" opcode: "RC_RDMA_READ_REQUEST" nth: 50 }
              link_flap { between: ["a", "s"] down: "20s" }"""
    assert fio_verified(run(weft, "nvme", "--fault", loss, "--fault", flap))
    assert all(fault["fired"] > 0 for fault in weft.report()["faults"])
    assert weft.report()["counters"]["a.packet_seq_err"] > 0
    assert "Successfully reconnected" in (weft.directory / "out/b.kernel.log").read_text()
