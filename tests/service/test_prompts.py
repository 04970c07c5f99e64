"""Looking up one prompt, listing what was settled, and what a request says about itself."""

from dataclasses import replace

import pytest

from answerseal import Decision, InvalidInputError
from answerseal.service import RequestContext, export_records, purge
from tests.service.helpers import ALICE, IDS, answer, decide, place, prompt_at
from tests.support.stores import sql

CONTEXT = RequestContext("Refund\0 for 😀 <b>", "ann", "billing", "https://shop.example/7")
SCHEMA = {"type": "object", "properties": {"amount": {"maximum": 2**53 - 1}}}


def names(prompts):
    return "".join(prompt.occurrence.call_id for prompt in prompts)


def test_get_gives_fresh_tokens_and_later_who_settled_it(worker, server, verifier, clock, at, call):
    worker.request_approval(at, call, responders=[ALICE])
    clock.now += 30 * 86400
    prompt = server.approvals.get(at.id)
    assert prompt == server.approvals.get(at)
    assert server.approvals.respond(at, Decision.deny(), prompt.token, responder=ALICE).persisted
    settled = server.approvals.get(at)
    assert (settled.token, settled.compact_token, settled.responders) == ("", "", (ALICE,))
    assert verifier.audit_decision(settled.record, at, call).responder == ALICE


def test_get_keeps_to_its_tenant_and_its_kind(store, worker, server, clock, call):
    worker.request_approval(at := place("a", tenant_id="acme"), call)
    get = server.approvals.get
    assert get(at) == get(at, tenant_id="acme") == get(at.id, tenant_id="acme") != None  # noqa: E711
    assert get(at.id) is get(at.id, tenant_id="other") is get(at, tenant_id="other") is None
    assert server.questions.get(at) is get(replace(at, index=1)) is None
    for bad in ("", at.id[:8], at.id.upper(), at.id + "\n", None):
        with pytest.raises(InvalidInputError, match="occurrence"):
            get(bad, tenant_id="acme")
    decide(server, at, Decision.deny())
    purge(store, older_than=0, tenant_id="acme", clock=clock)
    assert get(at) is None


def test_get_tells_how_an_overdue_request_ended_and_resumes_its_run(
    worker, server, verifier, clock, question
):
    [request] = worker.ask([question], **IDS, run_id="r1", timeout=1)
    worker.park(run_id="r1")
    clock.now += 1
    record = server.questions.get(request.occurrence).record
    assert verifier.verify_answer(record, request.occurrence, question).state == "timed_out"
    assert worker.get_run(run_id="r1").state == "queued"


def test_list_settled_is_latest_first_and_pages_without_a_gap(worker, server, call, question):
    places = {name: place(name) for name in "abcdo"}
    places |= {"x": place("x", conversation_id="c2"), "y": place("y", tenant_id="acme")}
    for at in places.values():
        worker.request_approval(at, call)
    answer(server, worker.ask([question], **IDS)[0].occurrence)
    for name in "cxayd":
        decide(server, places[name])
    server.cancel(places["b"])
    listed = server.approvals.list_settled
    assert names(listed(conversation_id=None)) == "bdaxc"
    assert names(listed(conversation_id=None, tenant_id="acme")) == "y"
    first = listed(conversation_id="c1", limit=2)
    decide(server, places["o"])
    assert names(first + listed(conversation_id="c1", before=first[-1].cursor)) == "bdac"
    assert names(server.questions.list_settled(conversation_id="c1")) == "ask_1"
    for field, bad in (("before", "x"), ("limit", 0)):
        with pytest.raises(InvalidInputError, match=field):
            listed(conversation_id="c1", **{field: bad})


def test_the_first_context_and_schema_reach_prompts_and_a_purge_erases_them(
    store, worker, server, clock, at, call, question
):
    first = worker.request_approval(at, call, allow_edits=True, context=CONTEXT, edit_schema=SCHEMA)
    other = {"context": RequestContext("later"), "edit_schema": {}}
    assert worker.request_approval(at, call, allow_edits=True, **other) == first
    [asked] = worker.ask([question], **IDS, context=CONTEXT)
    assert prompt_at(server.questions, asked.occurrence).context == CONTEXT
    opened = prompt_at(server.approvals, at)
    decide(server, at)
    for each in (first, opened, server.approvals.get(at)):
        assert (each.context, each.edit_schema) == (CONTEXT, SCHEMA)
    answer(server, asked.occurrence)
    assert [line["meta"]["context"] for line in export_records(store)] == [CONTEXT.to_dict()] * 2
    clock.now += 86400  # An approval is kept while it lives.
    purge(store, older_than=0, clock=clock)
    assert "billing" not in repr(sql(store, "SELECT * FROM answerseal_requests"))


def test_a_bad_context_or_schema_names_its_field_and_stores_nothing(worker, at, call):
    for field, bad in [
        ("context", {"summary": "a mapping"}),
        ("edit_schema", '{"type": "object"}'),
        ("edit_schema", {"maximum": float("nan")}),
        ("edit_schema", {"description": "x" * 256 * 1024}),
    ]:
        with pytest.raises(InvalidInputError, match=field):
            worker.request_approval(at, call, allow_edits=True, **{field: bad})
    for field, bad in (("link", "javascript:alert(1)"), ("summary", "x" * 4097), ("agent", 5)):
        with pytest.raises(InvalidInputError, match=field):
            RequestContext(**{field: bad})
    assert worker.get_approval(at) is None
