"""The routes by which a person replies.

Each one fetches the request anew, and goes on only if this person may decide it, it is still open,
and it is the one that their page showed.
"""

import asyncio
import logging
from collections.abc import Callable

from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from answerseal import Answer, Decision, InvalidInputError, ToolCall
from answerseal._encoding.display import quoted
from answerseal._model import fields
from answerseal._model.answer import misfit
from answerseal._model.decision import EDGE_VERDICTS
from answerseal._wire import edit_schema
from answerseal.dialer import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.policy import Ballot, Passkey, Policy, PolicyVerifier
from answerseal.signing import EdgeSigner
from answerseal.web import _edits, _form
from answerseal.web._account_routes import refusing_passkeys
from answerseal.web._audience import Prompt, Viewer
from answerseal.web._board import Board
from answerseal.web._body import BYTES, Body
from answerseal.web._cards import Card, Kind
from answerseal.web._problems import ProblemError, not_found
from answerseal.web._request_routes import fetch, fingerprint
from answerseal.web._visits import Visit, Visits

log = logging.getLogger("answerseal.web")

_GRANT = "grant"  # the action that approves, and gives the grant on offer too
_ENDINGS = {
    "approve": "It was approved first",
    "deny": "It was denied first",
    "abort": "It was aborted first",
    "answered": "It was answered first",
    "declined": "It was declined first",
    "timed_out": "This request timed out",
    "cancelled": "This request was withdrawn",
}


class ReplyRoutes:
    def __init__(
        self,
        visits: Visits,
        board: Board,
        signer: EdgeSigner,
        clock: Callable[[], float],
        vote_ttl: int,
    ) -> None:
        self._visits, self._board, self._signer, self._clock = visits, board, signer, clock
        self._vote_ttl = vote_ttl
        self._schema_checks = asyncio.Semaphore(2)  # Each is a process.

    def routes(self) -> list[Route]:
        route = self._visits.route
        return [
            route("POST", "/requests/{id}/answer", self._answer),
            route("POST", "/requests/{id}/review", self._review),
            route("POST", "/requests/{id}/decide", self._decide),
            route("POST", "/requests/{id}/ballot", self._ballot),
            route("POST", "/requests/{id}/vote", self._vote),
        ]

    async def _answer(self, visit: Visit, viewer: Viewer) -> Response:
        prompt = await self._open(visit, viewer, "question")
        if not isinstance(prompt, QuestionPrompt):
            raise not_found()
        answer = _read_answer(visit.body, prompt)
        outcome = await self._board.questions.reply(prompt, answer, responder=viewer.responder)
        return await self._report(visit, viewer, "question", answer.state, outcome)

    async def _review(self, visit: Visit, viewer: Viewer) -> Response:
        """The difference that an edit makes. The page then sends back exactly these arguments."""
        prompt = await self._open_approval(visit, viewer)
        form = _form.form_fields(prompt.call, prompt.edit_schema)
        if form is None:
            raise InvalidInputError("args", "are too large to edit here")
        typed: list[_form.Typed] = [
            each if each is None or each is False else fields.text("fields", each, BYTES)
            for each in visit.body.array("fields")
        ]
        edited = _form.edited_call(prompt.call, form, typed, visit.body.text("others"))
        changes = await asyncio.to_thread(_edits.difference, prompt.call, edited)
        if changes is None:
            raise InvalidInputError("args", "are too large to edit here")
        if not changes:
            raise ProblemError(422, "Nothing has been changed", "Change a value, or cancel.")
        await self._check_edit(prompt, edited)
        html = await asyncio.to_thread(self._visits.pages.render, "difference", changes=changes)
        return JSONResponse({"args": edited.args_json, "html": html})

    async def _decide(self, visit: Visit, viewer: Viewer) -> Response:
        """A decision that this edge signs: as a responder assertion, or under a policy a vote."""
        prompt = await self._open_approval(visit, viewer)
        decision = _read_decision(visit.body)
        if decision.args_json is not None:
            await self._check_edit(prompt, ToolCall(prompt.call.name, decision.args_json))
        if prompt.policy is not None and viewer.passkeys_in(prompt.policy):
            raise _changed("Your vote now needs your passkey.")
        if prompt.policy is not None and not self._visits.edge.vouches(viewer, prompt.policy):
            raise _changed("None of your passkeys is in its policy.")
        grant = prompt.grant_seconds if visit.body.text("action") == _GRANT else None
        outcome = await self._board.approvals.reply(
            prompt, decision, responder=viewer.responder, edge_signer=self._signer, grant=grant
        )
        what = decision.verdict + (", with a grant" if grant else "")
        return await self._report(visit, viewer, "approval", what, outcome)

    async def _ballot(self, visit: Visit, viewer: Viewer) -> Response:
        prompt = await self._open_approval(visit, viewer)
        decision = _read_decision(visit.body)
        ballot = Ballot(
            prompt.occurrence, prompt.call, decision, ttl=self._vote_ttl, clock=self._clock
        )
        _, passkeys = _voting(prompt, viewer)
        options = ballot.request_options(passkeys)
        return JSONResponse({"ballot": ballot.to_text(), "options": options})

    async def _vote(self, visit: Visit, viewer: Viewer) -> Response:
        """The browser carries the ballot, which is safe because the passkey signs all of it."""
        prompt = await self._open_approval(visit, viewer)
        ballot = Ballot.parse(visit.body.text("ballot"))
        policy, passkeys = _voting(prompt, viewer)
        verifier = PolicyVerifier(policy, clock=self._clock)
        with refusing_passkeys():
            vote = ballot.vote(visit.body.object("reply"), passkeys)
            verdict = verifier.verify_vote(vote, prompt.occurrence, prompt.call).verdict
        outcome = await self._board.approvals.vote(prompt.occurrence, vote, prompt.token)
        return await self._report(visit, viewer, "approval", f"{verdict}, by passkey", outcome)

    async def _open(self, visit: Visit, viewer: Viewer, kind: Kind) -> Prompt:
        prompt, card = await fetch(self._board, visit, viewer, kind)
        if visit.body.text("shown") != fingerprint(prompt):
            raise _changed("It is no longer what this page shows.")
        if not prompt.is_open:
            raise _too_late(card, viewer)
        return prompt

    async def _open_approval(self, visit: Visit, viewer: Viewer) -> ApprovalPrompt:
        prompt = await self._open(visit, viewer, "approval")
        if not isinstance(prompt, ApprovalPrompt):
            raise not_found()
        return prompt

    async def _check_edit(self, prompt: ApprovalPrompt, edited: ToolCall) -> None:
        if not prompt.allow_edits:
            raise ProblemError(403, "This request allows no edits")
        if prompt.edit_schema is None:
            return
        async with self._schema_checks:
            found = await asyncio.to_thread(
                edit_schema.objections, prompt.edit_schema, edited.args_json
            )
        if found:
            raise ProblemError(422, "The tool would not take this edit", " ".join(found))

    async def _report(
        self, visit: Visit, viewer: Viewer, kind: Kind, what: str, outcome: Outcome
    ) -> Response:
        name, request_id = quoted(viewer.person.name), visit.request.path_params["id"]
        log.info("%s replied to %s (%s): %s", name, request_id, what, outcome.status)
        if outcome.status in ("recorded", "counted"):
            return JSONResponse({"status": outcome.status})
        raise _too_late((await fetch(self._board, visit, viewer, kind))[1], viewer)


def _read_answer(body: Body, prompt: QuestionPrompt) -> Answer:
    if fields.one_of("action", body.text("action"), ("answer", "decline")) == "decline":
        return Answer.decline()
    choices, text = body.array("choices"), body.text("text")
    if not choices and not text.strip():
        raise ProblemError(422, "There is no answer to send", "Give an answer, or decline.")
    if choices and text.strip() and prompt.question.allow_text and not prompt.question.multiple:
        detail = "It takes one choice only. Clear your words, or choose “Something else”."
        raise ProblemError(422, "You have both chosen and written", detail)
    answer = Answer.select(*choices, text=text if text.strip() else None)
    if problem := misfit(prompt.question, answer.state, answer.indices, answer.text):
        raise ProblemError(422, "That answer does not fit", f"{problem.capitalize()}.")
    return answer


def _read_decision(body: Body) -> Decision:
    action = body.text("action")
    verdict = fields.one_of("action", "approve" if action == _GRANT else action, EDGE_VERDICTS)
    args = body.text("args") if body.has("args") else None
    return Decision(verdict, args=args, reason=body.text("reason").strip())


def _voting(prompt: ApprovalPrompt, viewer: Viewer) -> tuple[Policy, list[Passkey]]:
    if prompt.policy is None or not (passkeys := viewer.passkeys_in(prompt.policy)):
        raise _changed("It does not take a vote by your passkey.")
    return prompt.policy, passkeys


def _changed(how: str) -> ProblemError:
    return ProblemError(
        412, "This request has changed", f"{how} Reload the page, and read it again."
    )


def _too_late(card: Card, viewer: Viewer) -> ProblemError:
    state = card.settlement.state if card.settlement else "cancelled"
    detail = "This reply was not recorded."
    if card.reply_of(viewer.marks) is not None:
        detail += " Your earlier one is on record."
    return ProblemError(409, _ENDINGS[state], detail)
