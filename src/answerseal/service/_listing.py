"""Showing requests to edges as prompts: listing them, and looking one up.

A cursor is two of the tenant's change numbers: where the reader stands, and where its watch began.
A watch adds the start of the store's id, because a restore takes those numbers back.
"""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Question, fields
from answerseal._wire.values import ApprovalPrompt, QuestionPrompt
from answerseal._worker import arguments
from answerseal._worker.values import Kind
from answerseal.service import _delivering, _ending, _tokens, _votes
from answerseal.service._parts import SIGNATURES_AT_ONCE, Parts
from answerseal.service._rules import requests as rules
from answerseal.service._rules import votes as vote_rules
from answerseal.service._store import rows
from answerseal.service._store.pages import Page, Selection
from answerseal.service._store.rows import Row

Prompt: TypeAlias = QuestionPrompt | ApprovalPrompt
Listing: TypeAlias = tuple[list[Prompt], str | None]  # with the next page's cursor, if there is one

PAGE = 100
PAGE_SECONDS = 2.0  # With a slow key a page is cut short, well inside a dialer's time-out.
LATEST = 2**62
_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})(?:\.([0-9a-f]{8}))?")
_OCCURRENCE_ID = re.compile(r"[0-9a-f]{64}")


def scope(kind: Kind, conversation_id: str | None, tenant_id: str) -> Selection:
    if conversation_id is not None:
        arguments.identifier("conversation_id", conversation_id)
    return Selection(arguments.tenant(tenant_id), conversation_id, kind)


def parse_cursor(field: str, cursor: object) -> tuple[int, int, str | None]:
    match = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
    if match is None:
        raise InvalidInputError(field, "is not a prompt's cursor")
    return int(match[1]), int(match[2]), match[3]


def pending(plane: Parts, scope: Selection, limit: int, after: str | None) -> Listing:
    """One page of open requests, oldest first."""
    start = 0 if after is None else parse_cursor("after", after)[0]
    page = plane.store.pages.opened(scope, start, LATEST, limit)
    shown, last, more = prompts(plane, page, "0", by_opening=True)
    return shown, f"{last}.0" if more else None


def settled(plane: Parts, scope: Selection, limit: int, before: str | None) -> Listing:
    """One page of settled requests, the latest first."""
    start = LATEST if before is None else parse_cursor("before", before)[0]
    page = plane.store.pages.settled(scope, start, limit)
    shown, last, more = prompts(plane, page, "0", by_opening=False)
    return shown, f"{last}.0" if more else None


def collect(
    page: Callable[[int, str | None], Listing], limit: int | None, cursor: str | None
) -> list[Prompt]:
    """Follow pages until `limit` prompts are found or there are no more."""
    wanted = LATEST if limit is None else fields.integer("limit", limit, 1, LATEST)
    found: list[Prompt] = []
    while True:
        shown, cursor = page(min(PAGE, wanted - len(found)), cursor)
        found += shown
        if cursor is None or len(found) == wanted:
            return found


def prompts(
    plane: Parts, page: Page, start: str, *, by_opening: bool
) -> tuple[list[Prompt], int, bool]:
    """A page's prompts, the position after them, and whether more follow."""

    def position(row: Row) -> int:
        return row.opened if by_opening else row.changed

    def show(row: Row) -> Prompt:
        return _prompt(plane, row, f"{position(row)}.{start}", now, plane.token_ttl)

    now, deadline = plane.now(), time.monotonic() + PAGE_SECONDS
    left = [row for row in rows.decode_sound(page.rows) if _is_shown(row, now)]
    shown: list[Prompt] = []
    while left:
        chunk, left = left[:SIGNATURES_AT_ONCE], left[SIGNATURES_AT_ONCE:]
        shown += plane.sign_each(show, chunk)
        if left and time.monotonic() > deadline:
            return shown, position(chunk[-1]), True
    return shown, page.last, page.more


def find(plane: Parts, kind: Kind, token: str, tenant_id: str) -> Prompt | None:
    arguments.tenant(tenant_id)
    row = _starting_with(
        plane, kind, _tokens.locate(plane, _tokens.require(token), kind), tenant_id
    )
    if row is None:
        return None
    expires_at, now = _tokens.check(plane, token, row), plane.now()
    if not _is_shown(row, now):
        return None
    return _prompt(plane, row, f"{row.changed}.0", now, max(1, expires_at - now))


def get(plane: Parts, kind: Kind, occurrence: Occurrence | str, tenant_id: str) -> Prompt | None:
    if isinstance(occurrence, Occurrence):
        if arguments.tenant(tenant_id) not in ("", occurrence.tenant_id):
            return None
        tenant_id, occurrence = occurrence.tenant_id, occurrence.id
    elif not isinstance(occurrence, str) or not _OCCURRENCE_ID.fullmatch(occurrence):
        raise InvalidInputError("occurrence", "must be an Occurrence, or its id of 64 hex digits")
    arguments.tenant(tenant_id)
    # A time-out can lose to a stopped turn, whose ending the next round signs.
    for _ in range(3):
        if (row := _starting_with(plane, kind, bytes.fromhex(occurrence), tenant_id)) is None:
            break
        if _is_shown(row, now := plane.now()):
            prompt = _prompt(plane, row, f"{row.changed}.0", now, plane.token_ttl)
            if isinstance(prompt, ApprovalPrompt) and prompt.approved_call is not None:
                return replace(prompt, claim=_claim(plane, row))
            return prompt
        # The request has ended without a record yet. Sign that now, so the caller gets it.
        _delivering.deliver(plane, _ending.finish(plane, [row])[1])
    return None


def _claim(plane: Parts, row: Row) -> str:
    if row.standing.stored == "claimed":
        return "claimed"
    return plane.store.claims.void(row.request.occurrence) or "unclaimed"


def _starting_with(plane: Parts, kind: Kind, prefix: bytes, tenant_id: str) -> Row | None:
    found = plane.store.requests.starting_with(tenant_id, kind, prefix)
    own = (row for row in rows.decode_all(found) if row.request.occurrence.tenant_id == tenant_id)
    return next(own, None)


def _is_shown(row: Row, now: int) -> bool:
    """An overdue or closed request is not shown until its ending is signed."""
    return row.settlement is not None or rules.phase(row.standing, now) == "open"


def _prompt(plane: Parts, row: Row, cursor: str, now: int, ttl: int) -> Prompt:
    request, subject, settlement = row.request, row.subject, row.settlement
    token, compact_token = ("", "") if settlement else _tokens.mint(plane, row, now, ttl)
    common: dict[str, Any] = {
        "occurrence": request.occurrence,
        "token": token,
        "compact_token": compact_token,
        "record": settlement.record if settlement else None,
        "responders": request.responders,
        "created_at": request.created_at,
        "deadline": request.deadline,
        "cursor": cursor,
        "context": request.context,
        "sequence": row.changed if settlement else row.opened,
    }
    if isinstance(subject, Question):
        return QuestionPrompt(question=subject, **common)
    if settlement:
        common |= {"votes": tuple(settlement.votes), "voted": tuple(settlement.voted)}
    elif request.policy is not None:
        counted = vote_rules.live(_votes.cast(row), now)
        common |= {
            "votes": tuple(vote.text for vote in counted),
            "voted": tuple(vote.approver for vote in counted),
            "votes_needed": vote_rules.needed(counted, request.policy.threshold),
        }
    return ApprovalPrompt(
        call=subject,
        allow_edits=request.allow_edits,
        approved_call=row.approved_call,
        edit_schema=request.edit_schema,
        policy=request.policy,
        scopes=request.scopes,
        grant_seconds=request.grant_seconds,
        **common,
    )
