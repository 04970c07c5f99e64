"""Storing a worker's requests, and withdrawing them."""

from collections.abc import Callable
from dataclasses import replace

from answerseal._model import Occurrence, Question, ToolCall, fields
from answerseal._worker import arguments
from answerseal._worker.backend import Draft, Holder
from answerseal._worker.errors import ConflictError, NotAllowedError, RunError
from answerseal._worker.values import Request
from answerseal.service._rules import requests as rules
from answerseal.service._rules import runs as run_rules
from answerseal.service._store import Store, keys, requests, rows, runs, tenants, turns
from answerseal.service._store.rows import Columns, Row
from answerseal.service._store.sql import Sql

WITHDRAWN = "the agent withdrew the request"


def open_requests(
    store: Store, clock: Callable[[], float], holder: Holder, asker: str | None, draft: Draft
) -> list[Request]:
    """Store the draft's requests, or give the stored ones if a replay asks for just those."""
    wanted, at = _requests(draft, clock()), draft.first
    policy, now = rows.encode_policy(draft.policy), wanted[0].created_at
    new = [requests.New(request, rows.encode(request, len(wanted)), policy) for request in wanted]
    identities = list(map(rows.identity_of, wanted))

    def insert(sql: Sql) -> list[Columns | None]:
        if any(found := requests.get_all(sql, identities)):
            return found
        if cause := turns.stop_cause(sql, keys.turn_of(at)):
            raise RunError(cause, f"the turn was {cause}, so it can ask nothing more")
        if draft.run_id is not None:
            lease_end = now + holder.lease
            if run := runs.get(sql, at.tenant_id, draft.run_id):
                runs.put(sql, run_rules.add_request(run, holder.id, now, lease_end))
            else:
                runs.add(sql, run_rules.start(at.tenant_id, draft.run_id, wanted[0].id, lease_end))
        requests.insert(sql, new, asker)
        tenants.note(sql, at.tenant_id)
        return []

    if not (found := store._write(keys.tenant(at.tenant_id), insert)):
        return wanted
    stored = [_same(*pair, len(wanted)) for pair in zip(found, wanted, strict=True)]
    if policy is not None and stored[0].request.policy != draft.policy:
        return [_replace_policy(store, stored[0], wanted[0], policy, now)]
    return [row.request for row in stored]


def _requests(draft: Draft, reading: float) -> list[Request]:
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
        )
        for n, (request_id, subject) in enumerate(zip(draft.ids, draft.subjects, strict=True))
    ]


def _same(columns: Columns | None, wanted: Request, siblings: int) -> Row:
    """The stored request, if it is the one wanted. Its first time-out, context and schema stand."""
    row = columns and rows.decode(columns)
    if row is not None and not isinstance(row, Row):
        raise ConflictError("purged", "the occurrence was decided long ago, and cannot be reused")
    if row is None or row.siblings != siblings:
        differs = "another number of requests"
    elif row.subject != rows.subject_of(wanted):
        differs = "another question or call"
    elif row.request.run_id != wanted.run_id:
        differs = "a request of another run"
    elif _demands(row.request) != _demands(wanted):
        differs = "a request with other rules on edits, responders or votes"
    else:
        return row
    raise ConflictError("conflict", f"occurrence {wanted.occurrence.id} already holds {differs}")


def _demands(request: Request) -> object:
    responders = set(map(arguments.identity, request.responders or ()))
    return request.allow_edits, responders, request.policy is None


def _replace_policy(store: Store, row: Row, wanted: Request, text: str, now: int) -> Request:
    tenant_id = row.request.occurrence.tenant_id

    def transaction(sql: Sql) -> bool:
        found = requests.snapshot(sql, tenant_id, [row.identity])
        if is_open := rules.phase(found.requests[row.identity].standing, now) == "open":
            requests.put_policy(sql, row.request, text, found.head + 1)
        return is_open

    if row.settlement is None and store._write(keys.tenant(tenant_id), transaction):
        return replace(row.request, policy=wanted.policy)
    return row.request


def withdraw(store: Store, now: Callable[[], int], asker: str | None, at: Occurrence) -> bool:
    """A worker with a credential withdraws only what that credential asked."""
    occurrence_id = keys.occurrence(at)

    def transaction(sql: Sql) -> bool:
        withdrawn = False
        for kind, (standing, owner) in requests.standings(sql, occurrence_id).items():
            if rules.apply(standing, "withdraw", now()):
                if asker not in (None, owner):
                    raise NotAllowedError("not_allowed", "another worker made this request")
                requests.close(sql, rows.Identity(occurrence_id, kind), WITHDRAWN, now())
                withdrawn = True
        return withdrawn

    return store._write(keys.tenant(at.tenant_id), transaction)
