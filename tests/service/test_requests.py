"""Asking, listing and reading back."""

import itertools

import pytest

from answerseal import Answer, Decision, InvalidInputError, Question, Responder, ToolCall
from answerseal.service import ConflictError, ControlPlane, Worker, _listing
from tests.service.helpers import (
    ALICE,
    BOB,
    IDS,
    answer,
    at_once,
    decide,
    place,
    prompt_at,
    refused,
)


def test_a_replayed_step_gets_the_same_request_marked_as_not_new(
    worker, server, question, at, call
):
    first = [*worker.ask([question], **IDS), worker.request_approval(at, call)]
    again = [*worker.ask([question], **IDS), worker.request_approval(at, call)]
    assert again == first
    assert [request.is_new for request in first + again] == [True, True, False, False]
    assert len(server.questions.list_pending(conversation_id="c1")) == 1


def test_of_many_simultaneous_asks_one_is_new(worker, at, call):
    results = at_once(*[lambda: worker.request_approval(at, call, run_id="r1")] * 10)
    assert sum(request.is_new for request in results) == 1
    assert len({request.id for request in results}) == 1


def test_other_arguments_under_one_occurrence_conflict_and_are_not_covered(
    worker, server, at, call
):
    worker.request_approval(at, call)
    decide(server, at)
    other = ToolCall("refund", {"amount": 999})
    with refused("conflict", ConflictError):
        worker.request_approval(at, other)
    with refused("wrong_request"):
        worker.claim(at, other)


def test_two_calls_with_one_id_in_one_step_need_two_approvals(worker, server, call):
    first, second = place("same"), place("same", index=1)
    other = ToolCall("refund", {"amount": 999})
    worker.request_approval(first, call)
    with refused("conflict"):
        worker.request_approval(first, other)
    worker.request_approval(second, other)
    decide(server, first)
    with refused("pending"):
        worker.claim(second, other)


@pytest.mark.parametrize("run_id", ["r2", None])
def test_a_replay_cannot_change_the_run(worker, at, call, run_id):
    worker.request_approval(at, call, run_id="r1")
    with refused("conflict"):
        worker.request_approval(at, call, run_id=run_id)


def test_an_open_request_takes_the_rules_of_a_new_deploy(worker, server, at, call, question):
    worker.request_approval(at, call, responders=[ALICE])
    [asked] = worker.ask([question], **IDS, responders=[ALICE])
    amended = worker.request_approval(at, call, responders=[BOB], allow_edits=True)
    assert (amended.responders, amended.is_new) == ((BOB,), False)
    assert worker.pending(conversation_id="c1")[0] == amended
    with refused("not_allowed"):
        decide(server, at, responder=ALICE)
    assert decide(server, at, Decision.approve(args={"amount": 1}), responder=BOB).persisted
    worker.ask([question], **IDS, responders=[ALICE, BOB])
    assert answer(server, asked.occurrence, responder=BOB).persisted


def test_a_replay_that_names_nobody_does_not_open_a_request_to_all(worker, server, at, call):
    worker.request_approval(at, call, responders=[ALICE])
    assert worker.request_approval(at, call).responders == (ALICE,)
    with refused("not_allowed"):
        decide(server, at, responder=BOB)


def test_a_decision_stands_under_new_rules_only_if_they_allow_it(
    worker, server, at, call, question
):
    worker.request_approval(at, call, responders=[ALICE], allow_edits=True)
    [asked] = worker.ask([question], **IDS, responders=[ALICE])
    decide(server, at, Decision.approve(args={"amount": 1}), responder=ALICE)
    answer(server, asked.occurrence, responder=ALICE)
    assert not worker.request_approval(at, call, responders=[ALICE, BOB], allow_edits=True).is_new
    assert worker.ask([question], **IDS, responders=[ALICE, BOB]) == [asked]
    for rules in {"responders": [BOB], "allow_edits": True}, {"responders": [ALICE]}:
        with refused("conflict"):
            worker.request_approval(at, call, **rules)
    with refused("conflict"):
        worker.ask([question], **IDS, responders=[BOB])


def test_a_replay_keeps_the_first_deadline(worker, clock, at, call):
    deadline = worker.request_approval(at, call, timeout=60).deadline
    clock.now += 30
    assert worker.request_approval(at, call, timeout=45).deadline == deadline == clock.now + 30


@pytest.mark.parametrize("count", [1, 3])
def test_a_replay_with_another_number_of_questions_conflicts(worker, server, question, count):
    worker.ask([question] * 2, **IDS)
    with refused("conflict"):
        worker.ask([question] * count, **IDS)
    assert len(server.questions.list_pending(conversation_id="c1")) == 2


class TestAQuestionAndACallAtOneOccurrence:
    @pytest.fixture
    def both(self, worker, question, call):
        [request] = worker.ask([question], **IDS, run_id="r1", timeout=60)
        assert worker.request_approval(request.occurrence, call, run_id="r1", timeout=60).is_new
        assert worker.park(run_id="r1")
        return request.occurrence

    def test_are_two_requests(self, worker, server, both, question, call):
        asked, proposed = prompt_at(server.questions, both), prompt_at(server.approvals, both)
        assert server.questions.find(asked.compact_token).question == question
        assert server.approvals.find(proposed.compact_token).call == call
        with refused("wrong_domain"):
            server.approvals.respond(both, Decision.approve(), asked.token)
        assert not answer(server, both).resumed
        assert worker.wait([both], timeout=0) is False
        with refused("pending"):
            worker.claim(both, call)
        assert decide(server, both).resumed
        assert worker.claim(both, call).call == call
        assert worker.get_answer(both).answer.labels == ("production",)

    @pytest.mark.parametrize("ending", ["cancel", "expire", "abort"])
    def test_end_together(self, worker, server, clock, both, ending):
        if ending == "cancel":
            assert server.cancel(both).resumed
        elif ending == "abort":
            assert decide(server, both, Decision.abort()).resumed
        else:
            clock.now += 60
            assert server.expire() == 2
        assert worker.pending(run_id="r1") == []
        assert worker.get_run(run_id="r1").state == "queued"


def test_a_request_is_open_for_all_of_its_time_out(worker, clock, at, call):
    clock.now += 0.99
    assert worker.request_approval(at, call, timeout=1).deadline >= clock.now + 1


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("questions", {"questions": []}),
        ("questions", {"questions": ["Deploy?"]}),
        ("questions", {"questions": [Question("a")] * 33}),
        ("questions", {"questions": [Question("a", key="k"), Question("b", key="k")]}),
        ("turn_id", {"turn_id": None}),
        ("run_id", {"run_id": ""}),
        ("timeout", {"timeout": 0}),
        ("timeout", {"timeout": float("nan")}),
        ("timeout", {"timeout": True}),
        ("responders", {"responders": []}),
        ("responders", {"responders": ["U1"]}),
    ],
)
def test_a_bad_ask_names_its_field_and_stores_nothing(worker, server, question, field, change):
    with pytest.raises(InvalidInputError) as caught:
        worker.ask(**{"questions": [question], **IDS} | change)
    assert caught.value.field == field
    assert server.questions.list_pending(conversation_id=None) == []


def test_ids_and_times_come_from_the_injected_factory_and_clock(store, verifier, clock, at, call):
    names = (f"id{n}" for n in itertools.count())
    worker = Worker(store, verifier, clock=clock, id_factory=lambda: next(names))
    request = worker.request_approval(at, call, timeout=1.5)
    assert (request.id, request.created_at, request.deadline) == ("id0", clock.now, clock.now + 2)


def test_pending_is_oldest_first_and_mixes_both_kinds(worker, server, question, call):
    places = [place(name) for name in "zyx"]
    for at in places:
        worker.request_approval(at, call, run_id="r1")
    [asked] = worker.ask([question], **IDS, run_id="r1")
    worker.request_approval(place("other"), call, run_id="r2")
    decide(server, places[1])
    waiting = [request.occurrence for request in worker.pending(run_id="r1")]
    assert waiting == [places[0], places[2], asked.occurrence]


def test_listing_pages_without_a_gap_while_requests_settle(worker, server, call):
    places = [place(f"call_{n}") for n in range(130)]
    for at in places:
        worker.request_approval(at, call)
    assert [p.occurrence for p in server.approvals.list_pending(conversation_id="c1")] == places
    first = server.approvals.list_pending(conversation_id="c1", limit=3)
    decide(server, places[0])
    rest = server.approvals.list_pending(conversation_id="c1", after=first[-1].cursor)
    assert [prompt.occurrence for prompt in first + rest] == places


def test_a_page_of_large_calls_is_cut_by_size(worker, server):
    big = ToolCall("write", {"text": "x" * 3_000_000})
    for n in range(3):
        worker.request_approval(place(f"call_{n}"), big)
    page, cursor = _listing.pending(server._plane, _listing.scope("approval", "c1", ""), 100, None)
    assert len(page) == 2
    assert len(server.approvals.list_pending(conversation_id="c1", after=cursor)) == 1


def test_answered_gives_this_turns_answers_and_consumes_nothing(worker, server, question):
    assert worker.answered(run_id="r1", turn_id="t3") == []
    first, second = worker.ask([question, Question("Why?")], **IDS, run_id="r1")
    assert worker.answered(run_id="r1", turn_id="t3") == []
    answer(server, second.occurrence, Answer.write("because"))
    answer(server, first.occurrence, Answer.select(0))
    for _ in range(2):
        found = worker.answered(run_id="r1", turn_id="t3")
        assert [(a.labels, a.text) for a in found] == [(("staging",), None), ((), "because")]
    assert worker.answered(run_id="r1", turn_id="t4") == []


def test_an_answer_is_checked_against_the_question_that_the_worker_asked(worker, server, question):
    [request] = worker.ask([question], **IDS)
    assert worker.get_answer(request.occurrence).status == "pending"
    answer(server, request.occurrence)
    assert worker.get_answer(request.occurrence, question).answer.labels == ("production",)
    with refused("wrong_request"):
        worker.get_answer(request.occurrence, Question("Other?", ["a", "b"]))


def test_a_tenant_sees_and_changes_nothing_of_anothers(worker, server, question, call):
    at = place("call_9", tenant_id="acme")
    worker.request_approval(at, call, run_id="r1")
    [asked] = worker.ask([question], **IDS, tenant_id="acme", run_id="r1")
    answer(server, asked.occurrence)
    [prompt] = server.approvals.list_pending(conversation_id="c1", tenant_id="acme")
    assert server.approvals.list_pending(conversation_id="c1") == []
    assert server.approvals.list_pending(conversation_id=None) == []
    assert server.approvals.find(prompt.token) is None
    assert server.approvals.find(prompt.compact_token) is None
    assert worker.pending(run_id="r1") == worker.answered(run_id="r1", turn_id="t3") == []
    assert (
        server.cancel_run(run_id="r1", tenant_id="")
        == server.cancel_turn(conversation_id="c1", turn_id="t3", tenant_id="")
        == 0
    )
    assert worker.park(run_id="r1", tenant_id="acme")
    assert decide(server, at).resumed
    assert worker.next_resume(timeout=0) is None
    assert worker.next_resume(timeout=0, any_tenant=True).tenant_id == "acme"
    assert worker.claim(at, call).call == call


@pytest.mark.parametrize(
    "text",
    [
        "a\0b",
        "'; DROP TABLE answerseal_requests; --",
        "%s ? {0} \\u0000",
        "\ufeff\U0001f600\u202e\r\n",
    ],
)
def test_any_text_that_the_model_accepts_round_trips(worker, server, text):
    long_id = text + "".join(map(chr, range(0x4E00, 0x4E00 + 5000)))  # 15 KB that will not compress
    ids = {"tenant_id": text, "conversation_id": long_id, "turn_id": long_id}
    who, scope = Responder(text, text, text, text), {"run_id": long_id, "tenant_id": text}
    question = Question(text, [(text, text)], key=text, header=text, allow_text=True)
    [asked] = worker.ask([question], **ids, call_id=text, run_id=long_id, responders=[who])
    at, edited = place(long_id, **ids), ToolCall(text, {text: [text, 2**70]})
    worker.request_approval(at, ToolCall(text, {text: text}), run_id=long_id, allow_edits=True)
    assert worker.pending(**scope)[0] == asked
    assert worker.park(**scope)
    answer(server, asked.occurrence, Answer.write(text), responder=who)
    decide(server, at, Decision.approve(args=edited.args, reason=text))
    assert worker.next_resume(timeout=0, tenant_id=text).run_id == long_id
    [found] = worker.answered(**scope, turn_id=long_id)
    assert (found.question, found.text, found.responder) == (question, text, who)
    assert worker.claim(at, edited).reason == text
    worker.store_result(at, {text: text})
    assert worker.get_approval(at).result == {text: text}


def test_a_reply_that_was_checked_under_the_old_rules_does_not_win(store, signer, worker, at, call):
    def deploy(*_):
        worker.request_approval(at, call, responders=[BOB])
        return True

    worker.request_approval(at, call, responders=[ALICE])
    with refused("not_allowed"):
        decide(ControlPlane(store, signer, authorize=deploy), at, responder=ALICE)
    assert worker.get_approval(at).status == "pending"


def test_pending_gives_more_than_one_message_can_hold(worker):
    big = ToolCall("write", {"text": "x" * 5_000_000})
    asked = [worker.request_approval(place(str(n)), big, run_id="r1") for n in range(14)]
    assert worker.pending(conversation_id="c1") == worker.pending(run_id="r1") == asked


def test_a_cancellation_with_no_tenant_never_misses_in_silence(worker, server, call):
    worker.request_approval(place("a", tenant_id="acme"), call, run_id="r1")
    turn = {"conversation_id": "c1", "turn_id": "t3"}
    for cancel in lambda: server.cancel_run(run_id="r1"), lambda: server.cancel_turn(**turn):
        with pytest.raises(InvalidInputError, match="tenant_id: is needed"):
            cancel()
    assert worker.get_run(run_id="r1") is None
    worker.request_approval(place("b"), call, run_id="r1")
    assert (server.cancel_turn(**turn), server.cancel_run(run_id="r1")) == (1, 0)
    assert worker.get_approval(place("a", tenant_id="acme")).status == "pending"


def test_new_rules_that_were_merged_with_older_ones_undo_no_later_change(
    store, worker, at, call, monkeypatch
):
    def overtaken(*args):
        monkeypatch.undo()
        worker.request_approval(at, call, responders=[ALICE])
        return store.asking.amend(*args)

    worker.request_approval(at, call)
    monkeypatch.setattr(store.asking, "amend", overtaken)
    worker.request_approval(at, call, allow_edits=True)
    stored = worker.get_approval(at).request
    assert (stored.responders, stored.allow_edits) == ((ALICE,), True)
