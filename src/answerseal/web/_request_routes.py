"""The routes that show requests: the two lists, and each request's own page."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from answerseal import Verifier
from answerseal._wire import grant_words
from answerseal.dialer import ApprovalPrompt, QuestionPrompt
from answerseal.web import _edits, _layout
from answerseal.web._audience import Prompt, Viewer, policy_of
from answerseal.web._board import Board
from answerseal.web._cards import KINDS, Card, Kind, answer_of, decision_of
from answerseal.web._problems import ProblemError, describe, not_found
from answerseal.web._shelf import Place, Shelf
from answerseal.web._visits import Visit, Visits

PAGE = 25
_COUNTED = 99  # Counting further would cost more, the more there is.


@dataclass(frozen=True)
class Voter:
    name: str
    verdict: str | None
    is_viewer: bool


async def fetch(board: Board, visit: Visit, viewer: Viewer, *kinds: Kind) -> tuple[Prompt, Card]:
    """The first of `kinds` at the path's occurrence that this person may see, verified anew."""
    request_id = visit.request.path_params["id"]
    for kind in kinds if re.fullmatch("[0-9a-f]{64}", request_id) else ():
        found = await board.fetch(kind, request_id)
        if found is not None and not found[1].audience.isdisjoint(viewer.marks):
            return found
    raise not_found()


def fingerprint(prompt: Prompt) -> str:
    """What a page showed. A reply carries it back, and counts only if it has not changed.

    It covers whether a vote was asked for, so a server cannot have a vote signed as a decision. It
    covers the offer of a grant too.
    """
    subject = prompt.question if isinstance(prompt, QuestionPrompt) else prompt.call
    shown = f"{policy_of(prompt) is not None} {subject.to_json()}"
    if isinstance(prompt, ApprovalPrompt) and prompt.scopes:
        shown += f" {prompt.grant_seconds} {[scope.id for scope in prompt.scopes]}"
    return sha256(shown.encode()).hexdigest()


class RequestRoutes:
    def __init__(self, visits: Visits, board: Board, verifier: Verifier) -> None:
        self._visits, self._board, self._verifier = visits, board, verifier

    def routes(self) -> list[Route]:
        route = self._visits.route
        return [
            route("GET", "/", self._waiting),
            route("GET", "/history", self._history),
            route("GET", "/requests/{id}", self._request),
            route("GET", "/requests/{id}/revision", self._revision),
            route("GET", "/requests/{id}/arguments", self._arguments),
        ]

    async def _waiting(self, visit: Visit, viewer: Viewer) -> Response:
        total = len(self._board.waiting.read(viewer.marks, _COUNTED + 1))
        shown = f"{_COUNTED}+" if total > _COUNTED else str(total)
        return self._list(visit, viewer, "waiting", self._board.waiting, total=shown)

    async def _history(self, visit: Visit, viewer: Viewer) -> Response:
        return self._list(visit, viewer, "history", self._board.history)

    def _list(
        self, visit: Visit, viewer: Viewer, template: str, shelf: Shelf, **values: Any
    ) -> Response:
        if not self._board.running:
            detail = "Its host must run the inbox's `lifespan`."
            raise ProblemError(503, "The inbox has not been started", detail)
        after = _place(visit.request.query_params.get("after", ""))
        cards = shelf.read(viewer.marks, PAGE + 1, after)
        fault, now = self._board.fault, self._visits.state.now()
        return self._visits.page(
            visit,
            template,
            cards=[card.as_of(now) for card in cards[:PAGE]],
            marks=viewer.marks,
            is_first=after is None,
            following="{}.{}".format(*shelf.place(cards[PAGE - 1])) if cards[PAGE:] else None,
            loading=self._board.is_loading(shelf),
            fault=fault and describe(fault),
            **values,
        )

    async def _request(self, visit: Visit, viewer: Viewer) -> Response:
        wanted = visit.request.query_params.get("kind")
        kinds = [kind for kind in KINDS if wanted in (None, kind)]
        prompt, card = await fetch(self._board, visit, viewer, *kinds)
        values: dict[str, Any] = {"prompt": prompt, "card": card, "marks": viewer.marks}
        values |= {"shown": fingerprint(prompt), "revision": self._revision_of([card])}
        if isinstance(prompt, QuestionPrompt):
            return await asyncio.to_thread(self._question, visit, prompt, values)
        return await asyncio.to_thread(self._approval, visit, viewer, prompt, values)

    def _question(self, visit: Visit, prompt: QuestionPrompt, values: dict[str, Any]) -> Response:
        answer = answer_of(prompt, self._verifier)
        return self._visits.page(visit, "question", answer=answer, **values)

    def _approval(
        self, visit: Visit, viewer: Viewer, prompt: ApprovalPrompt, values: dict[str, Any]
    ) -> Response:
        call, policy, approved = prompt.call, prompt.policy, prompt.approved_call
        decision = decision_of(prompt, self._verifier)
        verdicts = {vote.approver: vote.verdict for vote in values["card"].votes}
        had_approved = {vote.approver for vote in values["card"].votes if vote.had_approved}
        changes = edited = fields = None
        if prompt.is_open and prompt.allow_edits:
            fields = _edits.form_fields(call, prompt.edit_schema)
        if approved is not None and approved != call:
            changes = _edits.difference(call, approved)
            edited = _layout.lay_out_call(approved) if changes is None else None
        marks, edge = viewer.marks, self._visits.edge
        voters = [
            Voter(each.name, verdicts.get(each.name), not marks.isdisjoint(edge.marks(each)))
            for each in (policy.approvers if policy else ())
        ]
        arguments = _layout.lay_out_call(call)
        return self._visits.page(
            visit,
            "approval",
            arguments=arguments,
            is_cut=_layout.is_cut(arguments),
            fields=fields,
            reason="" if decision is None else decision.reason,
            changes=changes,
            edited=edited,
            voters=sorted(voters, key=lambda voter: (not voter.verdict, not voter.is_viewer)),
            had_approved=had_approved,
            covers=[] if policy else grant_words.lines(prompt.scopes),
            by_passkey=bool(policy and viewer.passkeys_in(policy)),
            **values,
        )

    async def _revision(self, visit: Visit, viewer: Viewer) -> Response:
        """An open page asks for this often, and fetches itself again when it changes."""
        known = [self._board.known(kind, visit.request.path_params["id"]) for kind in KINDS]
        cards = [card for card in known if card and not card.audience.isdisjoint(viewer.marks)]
        return JSONResponse({"revision": self._revision_of(cards)})

    def _revision_of(self, cards: Sequence[Card]) -> str:
        minute = self._visits.state.now() // 60
        state = [
            (card.settlement is None, card.threshold, [vote.approver for vote in card.votes])
            for card in cards
        ]
        return sha256(repr((state, minute, self._board.fault is None)).encode()).hexdigest()[:16]

    async def _arguments(self, visit: Visit, viewer: Viewer) -> Response:
        """All of the arguments, however large, as plain text."""
        prompt, _ = await fetch(self._board, visit, viewer, "approval")
        if not isinstance(prompt, ApprovalPrompt):
            raise not_found()
        wants_approved = "approved" in visit.request.query_params
        call = (prompt.approved_call if wants_approved else None) or prompt.call
        return PlainTextResponse(await asyncio.to_thread(_layout.whole_text, call))


def _place(text: str) -> Place | None:
    match = re.fullmatch(r"(-?[0-9]{1,19})\.([a-z]+-[0-9a-f]{64})", text)
    return (int(match[1]), match[2]) if match else None
