"""Grants at the control plane: checking and signing those of a reply, listing and revoking."""

from collections.abc import Sequence

from answerseal._errors import VerificationError
from answerseal._format import envelope
from answerseal._model import Responder
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._wire.grants import GrantChoice, LiveGrant, digests_of, live_grant
from answerseal._worker.errors import NotAllowedError, StoreError, damaged
from answerseal._worker.values import Request
from answerseal.service import _listing, _tenants
from answerseal.service._parts import Parts
from answerseal.service._store import OpenStore, grants, rows
from answerseal.service._store.pages import Selection

PAGE = 50


def check(
    request: Request,
    choice: GrantChoice,
    who: Responder | None,
    edge_key: EdgePublicKey | None,
    now: int,
) -> None:
    """The person must have been shown just what the request offers."""
    if not request.scopes:
        raise NotAllowedError("grant_not_offered", "the request offers no grant")
    if choice.scopes != tuple(scope._digest for scope in request.scopes):
        raise NotAllowedError("grant_not_offered", "the request offers other scopes than those")
    if choice.seconds > request.grant_seconds:
        problem = f"the request offers a grant for {request.grant_seconds:,} seconds at most"
        raise NotAllowedError("grant_not_offered", problem)
    if edge_key is not None and who is not None:
        verifier, at = EdgeVerifier(edge_key, clock=lambda: now), request.occurrence
        for scope, assertion in zip(request.scopes, choice.assertions, strict=True):
            verifier.verify_grant_assertion(assertion, at, scope, choice.seconds, who)


def sign(
    plane: Parts,
    request: Request,
    choice: GrantChoice,
    who: Responder | None,
    edge_key: EdgePublicKey | None,
    now: int,
) -> list[grants.NewGrant]:
    at, ttl = request.occurrence, choice.seconds
    kid, key = (edge_key.kid, edge_key.to_dict()) if edge_key else (None, None)

    def sign_one(number: int) -> grants.NewGrant:
        scope, signer = request.scopes[number], plane.signer
        record = plane.sign(now, signer.sign_grant, at, scope, ttl=ttl, responder=who, edge_kid=kid)
        assertion = choice.assertions[number] if edge_key else None
        given = grants.SignedGrant(record, scope, at, request.responders, assertion, key)
        return grants.encode(given, envelope.peek(record)[1].decode(), now, ttl)

    return plane.sign_each(sign_one, range(len(request.scopes)))


def page(
    store: OpenStore, where: Selection, after: int, now: int
) -> tuple[list[LiveGrant], int | None]:
    """Some live grants, and where the next page starts if there may be one."""
    found, shown = store.grants.live(where, after, PAGE, now), []
    for columns in found:
        try:
            shown.append(live_grant(*grants.decode(columns)[:4], columns.uses, columns.log_index))
        except (StoreError, VerificationError):
            rows.report_damage(damaged())
    return shown, found[-1].log_index if len(found) == PAGE else None


def every_live(store: OpenStore, where: Selection, now: int) -> list[LiveGrant]:
    found, after = page(store, where, -1, now)
    while after is not None:
        more, after = page(store, where, after, now)
        found += more
    return found


def revoke(plane: Parts, named: str | None, ids: Sequence[str]) -> int:
    store, digests = plane.store, digests_of(ids)

    def is_in_default() -> bool:
        return not ids or any(
            each.id in ids for each in every_live(store, Selection(""), plane.now())
        )

    tenant_id = _tenants.named_or_default(store, named, "such live grant", is_in_default)
    return store.grants.revoke(tenant_id, digests, plane.now)


def revoke_all(plane: Parts, named: str | None, conversation_id: str | None) -> int:
    store, default = plane.store, _listing.scope("approval", conversation_id, "")
    tenant_id = _tenants.named_or_default(
        store,
        named,
        "such live grant",
        lambda: bool(store.grants.live(default, -1, 1, plane.now())),
    )
    return store.grants.revoke_all(
        _listing.scope("approval", conversation_id, tenant_id), plane.now
    )
