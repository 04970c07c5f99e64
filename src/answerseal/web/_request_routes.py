"""The routes that show one request. Each fetches it from the server, and verifies it anew."""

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
from answerseal.policy import Policy
from answerseal.web import _edits, _form, _layout
from answerseal.web._audience import Prompt, Viewer, policy_of
from answerseal.web._board import Board
from answerseal.web._cards import KINDS, Card, Kind, Names, ShownVote, answer_of, decision_of
from answerseal.web._problems import not_found
from answerseal.web._visits import Visit, Visits

_NOT_YET_VOTED = 12  # how many of those who have not voted are named
_LOOK_AHEAD = 100


@dataclass(frozen=True)
class Voter:
    name: str
    display_name: str
    vote: ShownVote | None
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
    def __init__(self, visits: Visits, board: Board, verifier: Verifier, names: Names) -> None:
        self._visits, self._board, self._verifier, self._names = visits, board, verifier, names

    def routes(self) -> list[Route]:
        route = self._visits.route
        return [
            route("GET", "/requests/{id}", self._request),
            route("GET", "/requests/{id}/revision", self._revision),
            route("GET", "/requests/{id}/arguments", self._arguments),
        ]

    async def _request(self, visit: Visit, viewer: Viewer) -> Response:
        wanted = visit.request.query_params.get("kind")
        kinds = [kind for kind in KINDS if wanted in (None, kind)]
        prompt, card = await fetch(self._board, visit, viewer, *kinds)
        own = card.reply_of(viewer.marks)
        values: dict[str, Any] = {"prompt": prompt, "card": card, "marks": viewer.marks, "own": own}
        values |= {"shown": fingerprint(prompt), "next": self._next(viewer, card.id)}
        if isinstance(prompt, QuestionPrompt):
            return await asyncio.to_thread(self._question, visit, prompt, values)
        return await asyncio.to_thread(self._approval, visit, viewer, prompt, values)

    def _next(self, viewer: Viewer, request_id: str) -> Card | None:
        """The oldest other request on which this person has yet to reply."""
        marks, now = viewer.marks, self._visits.state.now()
        others = self._board.waiting.read(marks, _LOOK_AHEAD)
        untouched = (card for card in others if card.as_of(now).reply_of(marks) is None)
        return next((card for card in untouched if card.id != request_id), None)

    def _question(self, visit: Visit, prompt: QuestionPrompt, values: dict[str, Any]) -> Response:
        answer = answer_of(prompt, self._verifier)
        return self._visits.page(visit, "question", answer=answer, **values)

    def _approval(
        self, visit: Visit, viewer: Viewer, prompt: ApprovalPrompt, values: dict[str, Any]
    ) -> Response:
        call, policy, approved = prompt.call, prompt.policy, prompt.approved_call
        decision = decision_of(prompt, self._verifier)
        changes = edited = fields = None
        if prompt.is_open and prompt.allow_edits:
            fields = _form.form_fields(call, prompt.edit_schema)
        if approved is not None and approved != call:
            changes = _edits.difference(call, approved)
            edited = _layout.lay_out_call(approved) if changes is None else None
        voters = self._voters(policy, values["card"], viewer) if policy else []
        counting = viewer.passkeys_in(policy) if policy else []
        arguments = _layout.lay_out_call(call)
        return self._visits.page(
            visit,
            "approval",
            arguments=arguments,
            is_cut=_layout.is_cut(arguments),
            fields=fields,
            decision=decision,
            changes=changes,
            edited=edited,
            voters=voters,
            unnamed=len(policy.approvers) - len(voters) if policy else 0,
            covers=[] if policy else grant_words.lines(prompt.scopes),
            by_passkey=bool(counting),
            may_reply=policy is None or bool(counting) or self._visits.edge.vouches(viewer, policy),
            uncounted=[each for each in viewer.enrolled if each.passkey not in counting],
            **values,
        )

    def _voters(self, policy: Policy, card: Card, viewer: Viewer) -> list[Voter]:
        votes, marks = {vote.approver: vote for vote in card.votes}, viewer.marks
        own = {a.name for a in policy.approvers if not marks.isdisjoint(self._visits.edge.marks(a))}
        ranked = sorted(policy.approvers, key=lambda a: (a.name not in votes, a.name not in own))
        return [
            Voter(
                each.name,
                self._names(each, votes.get(each.name)),
                votes.get(each.name),
                each.name in own,
            )
            for each in ranked[: len(votes) + _NOT_YET_VOTED]
        ]

    async def _revision(self, visit: Visit, viewer: Viewer) -> Response:
        """An open page asks for this often, and fetches itself again when it changes."""
        request_id = visit.request.path_params["id"]
        known = [self._board.known(kind, request_id) for kind in KINDS]
        cards = [card for card in known if card and not card.audience.isdisjoint(viewer.marks)]
        claim = ""
        if any(card.settlement and card.settlement.state == "approve" for card in cards):
            # No watch tells of a claim, so the server is asked.
            found = await self._board.fetch("approval", request_id)
            claim = found[0].claim if found and isinstance(found[0], ApprovalPrompt) else ""
        following = self._next(viewer, request_id)
        others = claim, following and following.key, sorted(viewer.marks)
        return JSONResponse({"revision": self._revision_of(cards, others)})

    def _revision_of(self, cards: Sequence[Card], others: object) -> str:
        now = self._visits.state.now()
        state: list[object] = [others, now // 60, self._board.fault is None]
        for card in (card.as_of(now) for card in cards):
            state += card.settlement is None, card.is_overdue(now), card.has_just_ended(now)
            state += card.threshold, [(vote.approver, vote.expires_at) for vote in card.votes]
        return sha256(repr(state).encode()).hexdigest()[:16]

    async def _arguments(self, visit: Visit, viewer: Viewer) -> Response:
        """All of the arguments, however large, as plain text."""
        prompt, _ = await fetch(self._board, visit, viewer, "approval")
        if not isinstance(prompt, ApprovalPrompt):
            raise not_found()
        wants_approved = "approved" in visit.request.query_params
        call = (prompt.approved_call if wants_approved else None) or prompt.call
        return PlainTextResponse(await asyncio.to_thread(_layout.whole_text, call))
