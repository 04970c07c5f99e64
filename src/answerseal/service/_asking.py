"""Storing a worker's requests. Asking again gives the stored ones, under the worker's new rules."""

from collections.abc import Callable
from dataclasses import replace

from answerseal._format.payloads import AnswerPayload
from answerseal._model import Question, ToolCall, fields
from answerseal._model.responder import identity
from answerseal._worker import arguments
from answerseal._worker.backend import Draft, Holder
from answerseal._worker.errors import ConflictError
from answerseal._worker.values import Request
from answerseal.service._store import OpenStore, rows
from answerseal.service._store.rows import Columns, CoveredRow, Purged, Row


def open_requests(
    store: OpenStore, clock: Callable[[], float], holder: Holder, asker: str | None, draft: Draft
) -> list[Request]:
    wanted = requests_of(draft, clock())
    if not (found := store.asking.open(wanted, holder, asker)):
        return wanted
    stored = [_same(*pair, len(wanted)) for pair in zip(found, wanted, strict=True)]
    return [_under_new_rules(store, asker, *pair) for pair in zip(stored, wanted, strict=True)]


def requests_of(draft: Draft, reading: float) -> list[Request]:
    return [
        Request(
            id=request_id,
            occurrence=replace(draft.first, index=draft.first.index + n) if n else draft.first,
            question=subject if isinstance(subject, Question) else None,
            call=subject if isinstance(subject, ToolCall) else None,
            run_id=draft.run_id,
            allow_edits=draft.allow_edits,
            responders=draft.responders,
            created_at=fields.now(lambda: reading),
            deadline=arguments.deadline(draft.timeout, reading),
            is_new=True,
            policy=draft.policy,
            context=draft.context,
            edit_schema=draft.edit_schema,
            scopes=draft.scopes,
            grant_seconds=draft.grant_seconds,
        )
        for n, (request_id, subject) in enumerate(zip(draft.ids, draft.subjects, strict=True))
    ]


def _same(columns: Columns | None, wanted: Request, siblings: int) -> Row:
    """The stored request, if it is the one wanted. Its first time-out, context and schema stand."""
    row = columns and rows.decode(columns)
    if isinstance(row, Purged):
        raise ConflictError("purged", "the occurrence was decided long ago, and cannot be reused")
    if isinstance(row, CoveredRow):
        differs = "a call that was claimed under a grant"
    elif row is None or row.siblings != siblings:
        differs = "another number of requests"
    elif row.subject != rows.subject_of(wanted):
        differs = "another question or call"
    elif row.request.run_id != wanted.run_id:
        differs = "a request of another run"
    elif row.request.policy and not (wanted.policy or wanted.responders):
        differs = "a request that has a policy"
    else:
        return row
    raise ConflictError("conflict", f"occurrence {wanted.occurrence.id} already holds {differs}")


def _under_new_rules(store: OpenStore, asker: str | None, row: Row, wanted: Request) -> Request:
    """A deploy can change who decides. To name nobody never opens a request to everybody."""
    old = row.request
    new = replace(
        old,
        allow_edits=wanted.allow_edits,
        edit_schema=old.edit_schema if old.allow_edits else wanted.edit_schema,
        responders=None if wanted.policy else wanted.responders or old.responders,
        policy=wanted.policy,
        scopes=wanted.scopes,
        grant_seconds=wanted.grant_seconds,
    )
    # Every worker holds votes and grants to its own rules, so any may replace the server's copy.
    same_demands = _demands(new) == _demands(old)
    same_offer = (new.scopes, new.grant_seconds) == (old.scopes, old.grant_seconds)
    if same_demands and same_offer and new.policy == old.policy:
        return old
    owner = None if same_demands else asker
    if row.settlement is None and store.asking.amend(row, new, owner, wanted.created_at):
        return new
    latest = _same(store.requests.get(row.identity), wanted, row.siblings)
    if latest.changed != row.changed:
        return _under_new_rules(store, asker, latest, wanted)
    if not (same_demands or _stands_under(new, latest)):
        problem = "was decided in a way that these rules on edits, responders or votes do not allow"
        raise ConflictError("conflict", f"occurrence {old.occurrence.id} {problem}")
    return latest.request


def _demands(request: Request) -> object:
    responders = set(map(identity, request.responders or ()))
    return request.allow_edits, responders, request.policy is None


def _stands_under(rules: Request, row: Row) -> bool:
    """Whether the rules allow how the request ended. Only an answer or an approval needs them."""
    if row.settlement is None:
        return True
    record = row.settlement.payload
    if isinstance(record, AnswerPayload):
        return record.state != "answered" or arguments.is_among(record.responder, rules.responders)
    return record.verdict != "approve" or (
        (rules.policy is None) == (row.request.policy is None)
        and (rules.allow_edits or row.settlement.edited_args is None)
        and arguments.is_among(record.responder, rules.responders)
    )
