"""What questions and approvals share on the control plane: list, find, watch and respond."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from answerseal import _limits
from answerseal._encoding.digest import digest
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import compact
from answerseal._format.domains import Domain
from answerseal._model import Answer, Decision, Occurrence, Responder, fields
from answerseal._verification.steps import authenticate
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.service import _arguments
from answerseal.service._errors import NotAllowedError
from answerseal.service._flow import Call, Emit, Flow, Shared, Stream, Wait
from answerseal.service._plane import PlaneCore, Reply
from answerseal.service._store import rows
from answerseal.service._store.changes import RECHECK_SECONDS
from answerseal.service._store.rows import Kind, Row, Ruling
from answerseal.service._store.tables import Page, Scope, Tables
from answerseal.service._values import Request

PromptT = TypeVar("PromptT", QuestionPrompt, ApprovalPrompt)

PAGE = 100
_LATEST = 2**62
_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})")


class Desk(ABC, Generic[PromptT]):
    kind: ClassVar[Kind]
    token_domain: ClassVar[Domain]

    def __init__(self, plane: PlaneCore) -> None:
        self.plane = plane

    @abstractmethod
    def _mint(self, request: Request, ttl: int) -> str: ...

    @abstractmethod
    def _build(self, row: Row, **common: Any) -> PromptT: ...

    def list_pending(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str = "",
        limit: int | None = None,
        after: str | None = None,
    ) -> list[PromptT]:
        """What a conversation waits on, oldest first, with fresh tokens. None lists the tenant.

        To page, pass `limit`, and the last prompt's `cursor` as `after`.
        """
        wanted = _LATEST if limit is None else fields.integer("limit", limit, 1, _LATEST)
        prompts: list[PromptT] = []
        while True:
            size = min(PAGE, wanted - len(prompts))
            page, after = self.page(conversation_id, tenant_id, size, after)
            prompts += page
            if after is None or len(prompts) == wanted:
                return prompts

    def page(
        self, conversation_id: str | None, tenant_id: str, limit: int, after: str | None
    ) -> tuple[list[PromptT], str | None]:
        """One page of `list_pending`, and the cursor of the next if there is one."""
        scope = self._scope(conversation_id, tenant_id)
        start = 0 if after is None else _parse_cursor(after)[0]
        page = self.plane.store._read(lambda tables: tables.open_page(scope, start, _LATEST, limit))
        return self._prompts(page, 0), f"{page.last}.0" if page.more else None

    def find(self, token: str, *, tenant_id: str = "") -> PromptT | None:
        """The prompt that a token of either form is for, or None. It changes nothing.

        The prompt's tokens expire with the given one. Raises `VerificationError` for a bad token.
        """
        _arguments.tenant(tenant_id)
        if _is_compact(token):
            prefix = compact.decode(token)[compact.LOCATOR]
        else:
            find_key = self.plane.verifier._find_key
            prefix = authenticate(self.token_domain, token, find_key, history=False)[1][2]
        found = self.plane.store._read(lambda t: t.starting_with(tenant_id, self.kind, prefix))
        if not found:
            return None
        left = self._check_token(token, found[0].request) - self.plane.now()
        return self._prompt(found[0], 0, max(1, left))

    def watch(
        self, *, conversation_id: str | None, tenant_id: str = "", after: str | None = None
    ) -> Stream[PromptT]:
        """What is open, then each request as it is made or settled, for ever. None: the tenant.

        Pass the last prompt's `cursor` as `after` to go on from there and miss nothing.
        """
        for step in self.follow(conversation_id, tenant_id, after):
            yield Emit(step.items[0][0]) if isinstance(step, Emit) else step

    def follow(
        self, conversation_id: str | None, tenant_id: str, after: str | None
    ) -> Stream[tuple[list[PromptT], str]]:
        """`watch` in batches, each with the cursor after it. Batches may be empty."""
        scope, store = self._scope(conversation_id, tenant_id), self.plane.store
        head = partial(Tables.head, tenant_id=tenant_id)
        with store._changes.subscribe(rows.tenant_key(tenant_id)) as subscription:
            # Changes up to `start` came before the watch, and only those still open are given.
            position, start = (0, store._read(head)) if after is None else _parse_cursor(after)
            if max(position, start) > store._read(head):  # the store was restored or replaced
                position, start = 0, store._read(head)
            while True:
                subscription.reset()
                if opening := position < start:
                    read, until = Tables.open_page, start
                else:
                    read, until = Tables.changed_page, store._read(head)
                page = Page([], position, False)
                if position < until:
                    page = store._read(
                        partial(read, scope=scope, after=position, until=until, limit=PAGE)
                    )
                position = page.last
                yield Emit([(self._prompts(page, start), f"{position}.{start}")])
                if not (opening or page.more):
                    yield Wait(subscription, RECHECK_SECONDS)

    def _respond(
        self,
        occurrence: Occurrence,
        choice: Answer | Decision,
        token: str,
        responder: Responder | None,
        submission_id: str | None,
        sign: Callable[[Request, str | None], Ruling],
        vouch: Callable[[Request], None] | None = None,
    ) -> Flow[Outcome]:
        """`vouch` proves the responder. `sign` checks the choice against the request, and signs."""
        fields.instance("occurrence", occurrence, Occurrence)
        _is_compact(token)
        if responder is not None:
            fields.instance("responder", responder, Responder)
        submission = _submission(submission_id, choice, responder)

        row = yield Shared(self.plane.load, (occurrence._digest, self.kind))
        if row is None:
            return Outcome(status="unknown")
        if not isinstance(row, Row) or row.ruling:
            return self._too_late(row, token, submission)

        request, resumed = row.request, False
        self._check_token(token, request)
        if not rows.is_due(request, self.plane.now()):
            if vouch:
                vouch(request)
            yield from self._admit(request, responder, choice)
            ruling = sign(request, submission)
            aborts = isinstance(choice, Decision) and choice.verdict == "abort"
            batch = yield Shared(self.plane.record, Reply(request, ruling, aborts))
            if batch.records:
                yield from self.plane.deliver(batch.woken)
                # An abort can wake other runs too. A retry could not tell, so neither does this.
                own_run = occurrence.tenant_id, request.run_id
                return _won(request, ruling, own_run in batch.woken)
        if rows.is_due(request, self.plane.now()):
            batch = self.plane.end([request], Decision.time_out())
            yield from self.plane.deliver(batch.woken)
            resumed = bool(batch.woken)
        row = yield Shared(self.plane.load, (occurrence._digest, self.kind))
        outcome = self._too_late(row, token, submission)
        return replace(outcome, resumed=True) if resumed else outcome

    def _admit(
        self, request: Request, responder: Responder | None, choice: Answer | Decision
    ) -> Flow[None]:
        if request.responders is not None:
            allowed = map(_arguments.identity, request.responders)
            if responder is None or _arguments.identity(responder) not in allowed:
                raise NotAllowedError("not_allowed", "the request names who may reply")
        if self.plane.authorize is not None:
            verdict = yield Call(self.plane.authorize, (request, responder, choice))
            if verdict is not True:
                raise NotAllowedError("not_allowed", "the authorize hook refused this reply")

    def _too_late(self, row: object, token: str, submission: str | None) -> Outcome:
        if not isinstance(row, Row) or row.ruling is None:
            return Outcome(status="already_decided")
        if submission is not None and submission == row.ruling.submission:
            # Only the winner knows its id, whatever has become of its token.
            return _won(row.request, row.ruling, row.resumed)
        try:
            self._check_token(token, row.request)
        except VerificationError:
            return Outcome(status="already_decided")
        return replace(_won(row.request, row.ruling, False), status="already_decided")

    def _check_token(self, token: str, request: Request) -> int:
        """Verify a token of either form against the stored request. Gives its expiry."""
        at, subject = request.occurrence, rows.subject_of(request)
        if len(token) == compact.CHARS:
            return self.plane.signer.verify_compact_token(token, at, subject).expires_at
        verified = self.plane.verifier._verify_token(self.token_domain, token, at, subject._digest)
        return verified.expires_at

    def _scope(self, conversation_id: str | None, tenant_id: str) -> Scope:
        if conversation_id is not None:
            _arguments.identifier("conversation_id", conversation_id)
        return Scope(_arguments.tenant(tenant_id), conversation_id, self.kind)

    def _prompts(self, page: Page, start: int) -> list[PromptT]:
        now, ttl = self.plane.now(), self.plane.token_ttl
        return [self._prompt(row, start, ttl) for row in page.rows if not row.is_overdue(now)]

    def _prompt(self, row: Row, start: int, ttl: int) -> PromptT:
        request, token, short = row.request, "", ""
        if row.ruling is None:
            token = self._mint(request, ttl)
            if self.plane.keyring._signing_key().compact_secret is not None:
                subject = rows.subject_of(request)
                short = self.plane.signer.mint_compact_token(request.occurrence, subject, ttl=ttl)
        return self._build(
            row,
            occurrence=request.occurrence,
            token=token,
            compact_token=short,
            record=row.ruling and row.ruling.record,
            responders=request.responders,
            created_at=request.created_at,
            deadline=request.deadline,
            cursor=f"{row.changed}.{start}",
        )


def _won(request: Request, ruling: Ruling, resumed: bool) -> Outcome:
    return Outcome(
        status="recorded",
        resumed=resumed,
        record=ruling.record,
        approved_call=ruling.approved(request.call),
        _subject=rows.subject_of(request),
    )


def _is_compact(token: object) -> bool:
    """Tell the two forms apart, and refuse a missing token."""
    if not isinstance(token, str):
        raise fields.wrong_type("token", "a string", token)
    if not token:
        raise InvalidInputError("token", "is missing")
    return len(token) == compact.CHARS


def _submission(name: str | None, choice: Answer | Decision, who: Responder | None) -> str | None:
    if name is None:
        return None
    fields.text("submission_id", name, _limits.TEXT_BYTES, required=True)
    return digest("submission", name, choice.to_json(), who.to_json() if who else None).hex()


def _parse_cursor(cursor: object) -> tuple[int, int]:
    match = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
    if match is None:
        raise InvalidInputError("after", "is not a prompt's cursor")
    return int(match[1]), int(match[2])
