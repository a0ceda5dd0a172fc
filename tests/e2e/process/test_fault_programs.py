"""Faults and limits that show only to a real program: errno, a slow call, a missing event."""

import errno

import pytest

PINGPONG = ("--pair", "--", "ibv_rc_pingpong", "-g", "3", "-n", "20", "-e")

# Makes one thing after another, and prints how many it got and why no more.
HOARD = """
import sys
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPInitAttr

context = Context(name="mlx5_0")
pd, cq, held = PD(context), CQ(context, 4), []
try:
    while len(held) < 100:
        held.append(eval(sys.argv[1]))
except PyverbsRDMAError as error:
    print(len(held), error.error_code)
"""


def hoard(weft, thing, *options):
    result = weft("run", "--out", "out", *options, "--", "/usr/bin/python3", "-c", HOARD, thing)
    return tuple(map(int, result.expect().out.split()))


@pytest.mark.parametrize("limit, thing, finding", [
    ("qps=20", "QP(pd, QPInitAttr(scq=cq, rcq=cq))", "qps-exhausted"),
    ("cqs=20", "CQ(context, 4)", "cqs-exhausted"),
    ("keys=20", "MR(pd, 64, 0)", "keys-exhausted"),
    ("uars=19", "(c := Context(name='mlx5_0'), q := CQ(c, 4), QP(PD(c), QPInitAttr(scq=q, rcq=q)))",
     "uars-exhausted"),
    ("translation_entries=5000", "MR(pd, 1 << 20, 0)", "translation-entries-exhausted")])
def test_lowered_limit_ends_in_enomem(weft, limit, thing, finding):
    count, error = hoard(weft, thing, "--set", f"host.a.roce.limits.{limit}")
    assert 0 < count <= 20 and error == errno.ENOMEM
    assert weft.finding_kinds() == {finding}


@pytest.mark.parametrize("status, error", [
    ("", errno.EIO), ("status: LIMIT_EXCEEDED", errno.ENOMEM),
    ("status: NO_RESOURCES", errno.EAGAIN), ("status: RESOURCE_BUSY", errno.EBUSY),
    ("status: BAD_PARAMETER", errno.EINVAL)])
def test_failed_command_gives_its_errno(weft, status, error):
    fault = f'command {{ name: "CREATE_MKEY" nth: 3 }} fail_command {{ {status} }}'
    assert hoard(weft, "MR(pd, 64, 0)", "--fault", fault) == (2, error)


@pytest.mark.parametrize("nth, kind", [(1, "CQ"), (2, "QP")])
def test_a_queue_cannot_be_made_without_its_uar(weft, nth, kind):
    fault = f'command {{ host: "a" name: "ALLOC_UAR" nth: {nth} }} fail_command {{}}'
    assert f"Couldn't create {kind}" in weft("run", "--fault", fault, *PINGPONG).expect(1).err


def test_slow_command_holds_the_call(weft):
    weft("run", "--out", "out", "--strict", "--fault",
         'command { host: "b" name: "CREATE_QP" } slow_command { by: "500ms" }', *PINGPONG).expect()
    assert weft.report()["simulated_ns"] > 500e6


@pytest.mark.parametrize("fault", [
    'packet { from: "b" opcode: "RC_SEND_LAST" nth: 5 } lose_interrupt { host: "a" }',
    'command { host: "b" name: "CREATE_MKEY" } hang_command {}'])
def test_program_sleeps_on(weft, fault):
    process = weft.start("run", "--out", "out", "--timeout", "2s", "--fault", fault, *PINGPONG)
    assert "iters in" not in process.wait().expect(124).out
    assert weft.report()["faults"][0]["fired"] == 1


def test_lost_interrupts_do_not_hinder_a_program_that_polls(weft):
    fault = 'duration: "1000s" lose_interrupt { host: "a" }'
    weft("run", "--fault", fault, *PINGPONG[:-1]).expect()


@pytest.mark.parametrize("device", ["roce", "efa"])
def test_a_card_that_was_long_out_of_its_slot_comes_back(weft, device):
    weft("run", "--device", device, "--clock", "virtual", "--timeout", "30s",
         "--fault", 'duration: "5s" remove_device { host: "a" }',
         "--", "sh", "-ec", "sleep 4; ibv_devinfo && exit 9; sleep 4; ibv_devinfo").expect()


@pytest.mark.parametrize("failure", ['fatal_error { host: "a" }',
                                     'pcie_error { host: "a" severity: FATAL }'])
def test_a_dead_efa_comes_back_only_when_it_is_plugged_in_again(weft, failure):
    weft("run", "--device", "efa", "--clock", "virtual", "--timeout", "30s",
         "--fault", f'at: "1s" {failure}',
         "--fault", 'at: "5s" duration: "10ms" remove_device { host: "a" }',
         "--", "sh", "-ec", "sleep 4; ibv_devinfo && exit 9; sleep 4; ibv_devinfo").expect()
