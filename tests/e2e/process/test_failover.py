"""A replicated service and an RDMA program outlive the loss of a host: docs/guide/failover.md."""

import json

import pytest

from processes import check_page, link_tree
from support import wait_until

MEMBERS = {"a", "b", "c"}


@pytest.fixture(autouse=True)
def as_in_the_tree(weft):
    link_tree(weft)


class Cluster:
    def __init__(self, weft):
        self._weft = weft

    def ask(self, member, *request, source="client"):
        """The answer, or None if there is none in time."""
        result = self._weft("on", source, "--", "etcdctl", "--command-timeout", "1s", "-w", "json",
                            "--endpoints", f"{member}:2379", *request, env={"no_proxy": "*"})
        return json.loads(result.out) if result.status == 0 else None

    def status(self, member, **options):
        answer = self.ask(member, "endpoint", "status", **options)
        return answer and answer[0]["Status"]

    def agreed_leader(self, members):
        """The one of these members that they all follow, if there is one."""
        states = {member: self.status(member) for member in members}
        if not all(states.values()):
            return None
        followed = {state.get("leader") for state in states.values()}
        return next((member for member, state in states.items()
                     if followed == {state["header"]["member_id"]}), None)

    def put(self, member, key):
        wait_until(lambda: self.ask(member, "put", key, "x"), f"{member} to accept a write")

    def holds(self, member, key):
        return "kvs" in (self.ask(member, "get", key, "--consistency", "s") or {})


@pytest.mark.parametrize("fault, restarts", [('partition {{ hosts: ["{}"] }}', False),
                                             ('power_off {{ host: "{}" }}', True)],
                         ids=["partition", "power_off"])
def test_etcd_elects_a_new_leader_and_the_old_one_rejoins(weft, fault, restarts):
    fabric = weft.start("serve", "docs/guide/failover/etcd.txtpb")
    fabric.wait_for("is ready")
    cluster = Cluster(weft)
    old = wait_until(lambda: cluster.agreed_leader(MEMBERS), "a first leader")
    cluster.put(old, "before")

    weft("ctl", "fault", fault.format(old)).expect()
    new = wait_until(lambda: cluster.agreed_leader(MEMBERS - {old}), "a new leader")
    cluster.put(new, "during")
    assert cluster.holds(new, "before")
    assert cluster.status(old) is None
    if not restarts:
        # It still runs, and has learnt that it is alone.
        wait_until(lambda: "leader" not in (cluster.status(old, source=old) or {"leader": 0}),
                   "the old leader to step down")

    weft("ctl", "clear").expect()
    wait_until(lambda: cluster.agreed_leader(MEMBERS), "the old leader to rejoin")
    wait_until(lambda: cluster.holds(old, "during"), "the old leader to catch up")
    log = (weft.directory / f"etcd-data/{old}.log").read_text()
    assert any(f"restarting {word}member" in log for word in ["", "local "]) == restarts
    weft("ctl", "stop").expect()
    fabric.wait().expect()
    assert weft.leftovers() == []


def test_the_page_prints_what_it_says(weft):
    check_page(weft, "failover")
