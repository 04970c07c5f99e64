"""One damaged row is named, and hides no other."""

import pytest

from answerseal import Decision
from answerseal.dialer import ApprovalDialer, CallError
from answerseal.service import StoreError, export_records
from answerseal.service._store import rows
from tests.service.helpers import decide, place
from tests.support.stores import sql

BEFORE, DAMAGED, AFTER = map(place, "abc")


@pytest.fixture(params=["'{'", "'[]'", "CAST(x'7bff' AS TEXT)"])
def damage(request, site, call):
    def damage():
        where = "WHERE occurrence_id = ?"
        statement = f"UPDATE answerseal_requests SET request = {request.param} {where}"
        sql(site.store, statement, bytes.fromhex(DAMAGED.id))

    rows._report.cache_clear()
    for at in BEFORE, DAMAGED, AFTER:
        site.worker.request_approval(at, call)
    return damage


def test_the_other_open_requests_are_listed_and_watched(site, remote, damage, caplog):
    damage()
    with ApprovalDialer(site.url, bearer=site.bearer) as dialer:
        stream = dialer.watch(conversation_id=None)
        for listed in (
            dialer.list_pending(conversation_id=None),
            remote.pending(conversation_id="c1"),
            [next(stream), next(stream)],
        ):
            assert [each.occurrence for each in listed] == [BEFORE, AFTER]
        assert f"request {DAMAGED.id} is damaged" in caplog.text
        with pytest.raises(CallError, match=f"store_damaged: request {DAMAGED.id}"):
            dialer.get(DAMAGED)
    with pytest.raises(StoreError, match=f"store_damaged: request {DAMAGED.id}"):
        remote.get_approval(DAMAGED)


def test_an_export_gives_the_other_records_and_then_fails(site, damage):
    for at in BEFORE, DAMAGED, AFTER:
        decide(site.plane, at, Decision.deny())
    damage()
    lines = export_records(site.store)
    assert [next(lines)["occurrence"]["call_id"] for _ in range(2)] == ["a", "c"]
    with pytest.raises(StoreError, match=DAMAGED.id):
        next(lines)


def test_a_damaged_run_holds_up_no_other(site, call):
    for at in BEFORE, AFTER:
        site.worker.request_approval(at, call, run_id=at.call_id)
        site.worker.park(run_id=at.call_id)
        decide(site.plane, at)
    sql(site.store, """UPDATE answerseal_runs SET names = 'junk' WHERE names LIKE '%"a"%'""")
    assert site.worker.next_resume(timeout=0).run_id == "c"


def test_a_damaged_run_holds_up_no_time_out(site, clock, call, caplog):
    for at in BEFORE, AFTER:
        site.worker.request_approval(at, call, run_id=at.call_id, timeout=5)
        site.worker.park(run_id=at.call_id)
    rows._report.cache_clear()
    sql(site.store, "UPDATE answerseal_runs SET names = 'x' WHERE names LIKE ?", '%"a"%')
    clock.now += 10
    site.plane.expire()
    assert [site.worker.get_approval(at).status for at in (BEFORE, AFTER)] == ["timed_out"] * 2
    assert site.worker.get_run(run_id=AFTER.call_id).state == "queued"
    assert "a stored run is not as answerseal wrote it" in caplog.text
