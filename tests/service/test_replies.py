"""Recording one decision for each request."""

import pytest

from answerseal import (
    Answer,
    Decision,
    InvalidInputError,
    Question,
    Responder,
    ToolCall,
    VerificationError,
)
from answerseal.service import ControlPlane, NotAllowedError, export_records
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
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
from tests.support.stores import sql

FORMS = pytest.mark.parametrize("form", ["token", "compact_token"])


@FORMS
def test_twenty_clicks_give_one_decision_one_resume_and_one_claim(
    store, signer, worker, at, call, form
):
    resumes = []
    server = ControlPlane(store, signer, dispatcher=resumes.append)
    worker.request_approval(at, call, run_id="r1")
    worker.park(run_id="r1")
    token = getattr(prompt_at(server.approvals, at), form)
    outcomes = at_once(
        *[
            lambda n=n: server.approvals.respond(at, Decision.approve(reason=str(n)), token)
            for n in range(20)
        ]
    )
    [winner] = [outcome for outcome in outcomes if outcome.persisted]
    assert [outcome for outcome in outcomes if outcome.resumed] == [winner]
    assert {outcome.record for outcome in outcomes} == {winner.record}
    assert sum(outcome.status == "already_decided" for outcome in outcomes) == 19
    assert len(resumes) == 1
    claims = at_once(*[lambda: worker.claim(at, call)] * 20)
    assert sorted(getattr(claim, "code", "passed") for claim in claims) == [
        *["already_claimed"] * 19,
        "passed",
    ]


@FORMS
def test_two_questions_get_their_own_answers_and_swapped_tokens_fail(
    worker, server, question, form
):
    worker.ask([question, question], **IDS, run_id="r1")
    first, second = server.questions.list_pending(conversation_id="c1")
    with refused("wrong_occurrence"):
        server.questions.respond(first.occurrence, Answer.select(0), getattr(second, form))
    server.questions.respond(second.occurrence, Answer.select(1), getattr(second, form))
    server.questions.respond(first.occurrence, Answer.select(0), getattr(first, form))
    assert [a.indices for a in worker.answered(run_id="r1", turn_id="t3")] == [(0,), (1,)]


@FORMS
@pytest.mark.parametrize(
    "other", [{"conversation_id": "c2"}, {"tenant_id": "acme"}, {"turn_id": "t4"}]
)
def test_a_token_from_elsewhere_is_an_error(worker, server, at, call, form, other):
    elsewhere = place(at.call_id, **other)
    worker.request_approval(at, call)
    worker.request_approval(elsewhere, call)
    token = getattr(prompt_at(server.approvals, elsewhere), form)
    with refused("wrong_occurrence", VerificationError):
        server.approvals.respond(at, Decision.approve(), token)
    assert worker.get_approval(at).status == "pending"


def test_a_token_for_another_call_key_or_domain_is_an_error(
    worker, server, signer, clock, at, call, question
):
    worker.request_approval(at, call)
    stranger = Signer(Keyring.generate(), clock=clock)
    for code, token in {
        "wrong_request": signer.mint_approval_token(at, ToolCall("refund", {"amount": 1})),
        "unknown_key": stranger.mint_approval_token(at, call),
        "wrong_domain": signer.mint_answer_token(at, question),
        "malformed": "junk",
    }.items():
        with refused(code):
            server.approvals.respond(at, Decision.approve(), token)


@pytest.mark.parametrize("token", [None, ""])
def test_a_missing_token_is_an_error_even_for_an_unknown_request(server, at, token):
    with pytest.raises(InvalidInputError, match="token"):
        server.approvals.respond(at, Decision.approve(), token)


@FORMS
def test_a_click_after_12_hours_is_expired_and_listing_gives_a_fresh_token(
    worker, server, clock, at, call, form
):
    worker.request_approval(at, call)
    token = getattr(prompt_at(server.approvals, at), form)
    clock.now += 12 * 3600
    with refused("expired"):
        server.approvals.respond(at, Decision.approve(), token)
    assert decide(server, at).persisted


def test_an_unknown_occurrence_is_a_status_not_an_error(server, signer, at, call):
    outcome = server.approvals.respond(at, Decision.approve(), signer.mint_approval_token(at, call))
    assert (outcome.persisted, outcome.status, outcome.record) == (False, "unknown", None)


def test_only_a_valid_token_learns_the_winning_record(worker, server, clock, at, call):
    worker.request_approval(at, call)
    token = prompt_at(server.approvals, at).token
    winner = decide(server, at, Decision.deny())
    assert server.approvals.respond(at, Decision.approve(), token).record == winner.record
    clock.now += 3600
    for bad in (token, "junk"):
        late = server.approvals.respond(at, Decision.approve(), bad)
        assert (late.persisted, late.status, late.record) == (False, "already_decided", None)


def test_only_the_winners_own_retry_is_told_that_it_won(worker, server, at, call):
    worker.request_approval(at, call, run_id="r1")
    worker.park(run_id="r1")
    token, respond = prompt_at(server.approvals, at).token, server.approvals.respond
    first = respond(at, Decision.approve(), token, submission_id="s1")
    assert first.resumed
    assert respond(at, Decision.approve(), token, submission_id="s1") == first
    assert not respond(at, Decision.deny(), token, submission_id="s1").persisted
    assert not respond(at, Decision.approve(), token, submission_id="s2").persisted
    assert not respond(at, Decision.approve(), token).persisted


@FORMS
def test_a_mail_scanner_opening_the_link_changes_nothing(
    store, worker, server, clock, at, call, form
):
    worker.request_approval(at, call)
    token = getattr(prompt_at(server.approvals, at), form)
    before = sql(store, "SELECT * FROM answerseal_requests")
    clock.now += 899
    found = server.approvals.find(token)
    assert (found.occurrence, found.call, found.is_open) == (at, call, True)
    assert sql(store, "SELECT * FROM answerseal_requests") == before
    clock.now += 1
    for same_life in (token, found.token, found.compact_token):
        with refused("expired"):
            server.approvals.find(same_life)


def test_find_checks_the_token_and_shows_a_settled_request_without_tokens(worker, server, at, call):
    worker.request_approval(at, call)
    short = prompt_at(server.approvals, at).compact_token
    with refused("bad_signature"):
        server.approvals.find(short[:-1] + ("0" if short[-1] != "0" else "1"))
    record = decide(server, at).record
    found = server.approvals.find(short)
    assert (found.is_open, found.record, found.token, found.approved_call) == (
        False,
        record,
        "",
        call,
    )


@pytest.mark.parametrize(
    "verdict",
    [{}, "false", 1, None, True, Answer.select(0), Decision.time_out(), Decision.cancel()],
)
def test_what_is_not_a_persons_verdict_is_refused(worker, server, at, call, verdict):
    worker.request_approval(at, call)
    with pytest.raises(InvalidInputError, match="decision"):
        server.approvals.respond(at, verdict, prompt_at(server.approvals, at).token)
    assert worker.get_approval(at).status == "pending"


@pytest.mark.parametrize(
    "choice",
    [
        None,
        0,
        Answer.select(2),
        Answer.select(0, 1),
        Answer.write("x"),
        Answer.time_out(),
        Answer.cancel(),
    ],
)
def test_an_answer_that_the_question_disallows_is_refused(worker, server, question, choice):
    worker.ask([question], **IDS)
    [prompt] = server.questions.list_pending(conversation_id="c1")
    with pytest.raises(InvalidInputError, match="answer"):
        server.questions.respond(prompt.occurrence, choice, prompt.token)
    assert worker.get_answer(prompt.occurrence).status == "pending"


def test_an_edit_is_refused_unless_the_request_allows_it(worker, server, at, call):
    worker.request_approval(at, call)
    with refused("edits_not_allowed", NotAllowedError):
        decide(server, at, Decision.approve(args={"amount": 99_999}))
    assert decide(server, at, Decision.approve(args={"amount": 100.0})).approved_call == call


def test_someone_not_allowed_is_refused_and_the_request_stays_open(worker, server, at, call):
    worker.request_approval(at, call, responders=[ALICE])
    for who in (None, BOB, Responder("slack", "T02", "U1", "Alice"), Responder("web", "T01", "U1")):
        with refused("not_allowed", NotAllowedError):
            decide(server, at, responder=who)
    assert decide(server, at, responder=Responder("slack", "T01", "U1", "Renamed")).persisted


@pytest.mark.parametrize("veto", [False, None, "no", 1])
def test_the_authorize_hook_vetoes_with_anything_but_true(store, signer, worker, at, call, veto):
    seen = []

    def authorize(request, responder, choice):
        seen.append((request.call, responder, choice.verdict))
        return True if responder == ALICE else veto

    server = ControlPlane(store, signer, authorize=authorize)
    worker.request_approval(at, call)
    with refused("not_allowed"):
        decide(server, at, responder=BOB)
    assert decide(server, at, responder=ALICE).persisted
    assert seen == [(call, BOB, "approve"), (call, ALICE, "approve")]


def test_a_hook_that_raises_leaves_the_request_open(store, signer, worker, at, call):
    worker.request_approval(at, call)
    with pytest.raises(ZeroDivisionError):
        decide(ControlPlane(store, signer, authorize=lambda *_: 1 / 0), at)
    assert worker.get_approval(at).status == "pending"


def test_an_assertion_must_be_for_this_very_decision(worker, server, clock, at, call):
    key = EdgeKey.generate()
    assertion = EdgeSigner(key, clock=clock).sign_responder_assertion(
        at, call, Decision.deny(), ALICE
    )
    proof = {"responder": ALICE, "assertion": assertion, "edge_key": key.public_key()}
    worker.request_approval(at, call)
    with refused("wrong_request"):
        decide(server, at, Decision.approve(), **proof)
    decide(server, at, Decision.deny(), **proof)
    assert worker.get_approval(at).decision.edge_kid == key.public_key().kid


class TestTrustedAnswer:
    @pytest.fixture(autouse=True)
    def asked(self, worker):
        questions = [Question("Where?", ["a", "b"], key="env"), Question("Why?", key="why")]
        requests = worker.ask(questions, **IDS, run_id="r1")
        worker.park(run_id="r1")
        return requests

    def test_takes_a_whole_call_by_key_or_index(self, worker, server):
        outcome = server.questions.answer({"why": Answer.write("x"), 0: Answer.select(1)}, **IDS)
        assert (outcome.persisted, outcome.resumed) == (True, True)
        assert [a.labels for a in worker.answered(run_id="r1", turn_id="t3")] == [("b",), ()]

    @pytest.mark.parametrize(
        "rest",
        [
            {},
            {"why": Answer.select(0)},
            {"why": "x"},
            {"why": Answer.decline(), "z": Answer.decline()},
            {0: Answer.select(0)},
        ],
    )
    def test_stores_nothing_unless_all_is_good(self, worker, server, rest):
        with pytest.raises(InvalidInputError):
            server.questions.answer({"env": Answer.select(1)} | rest, **IDS)
        assert len(worker.pending(run_id="r1")) == 2

    def test_stores_nothing_if_one_is_already_decided(self, worker, server, asked):
        answer(server, asked[1].occurrence, Answer.decline())
        outcome = server.questions.answer(
            {"env": Answer.select(1), "why": Answer.write("x")}, **IDS
        )
        assert outcome.status == "already_decided"
        assert worker.pending(run_id="r1") == asked[:1]

    def test_says_when_there_is_no_such_call(self, server):
        assert server.questions.answer({}, **IDS | {"call_id": "nope"}).status == "unknown"


@pytest.mark.parametrize("ahead", [None, 1000])
def test_a_signer_subclass_makes_every_signature_at_the_planes_time(
    store, worker, keyring, clock, call, question, ahead
):
    made = []

    def noting(name):
        def method(self, *arguments, **options):
            made.append(artifact := getattr(Signer, name)(self, *arguments, **options))
            return artifact

        return method

    names = [name for name in vars(Signer) if name.startswith(("mint_", "sign_"))]
    noted = type("Noted", (Signer,), {name: noting(name) for name in names})
    signer = noted(keyring, clock=lambda: clock.now + (ahead or 0))
    server = ControlPlane(store, signer, clock=clock if ahead else None)
    for name in ("approved", "cancelled", "overdue"):
        worker.request_approval(place(name), call, timeout=1)
    worker.request_approval(place("stopped", turn_id="t4"), call)
    [asked] = worker.ask([question], **IDS)
    prompts = [
        prompt_at(server.approvals, place("approved")),
        prompt_at(server.questions, asked.occurrence),
    ]
    decide(server, place("approved"))
    answer(server, asked.occurrence)
    server.cancel(place("cancelled"))
    server.cancel_turn(conversation_id="c1", turn_id="t4")
    assert worker.claim(place("approved"), call).issued_at == clock.now
    clock.now += 1
    server.expire()
    records = [line["artifact"] for line in export_records(store)]
    tokens = [token for prompt in prompts for token in (prompt.token, prompt.compact_token)]
    assert len(records) == 5
    assert set(records + tokens) <= set(made)
