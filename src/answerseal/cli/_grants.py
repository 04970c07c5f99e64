"""`answerseal grants`: list what may run again unasked, and revoke it."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from answerseal import InvalidInputError
from answerseal._encoding.display import quoted
from answerseal._wire.grants import LiveGrant, digests_of
from answerseal.cli._grant_lines import grant_lines
from answerseal.cli._log_source import Source, source_options
from answerseal.cli._output import counted, emit, json_option, needs_extra
from answerseal.cli._store_options import check_sole_tenant, tenant_is_given, tenant_option

if TYPE_CHECKING:
    from answerseal.service._store import OpenStore

_SHORT_ID = 12

_conversation_option = click.option(
    "--conversation",
    metavar="ID",
    help="Only this conversation. For Claude's hooks, it is claude/ and the session's id.",
)


@click.group()
def grants() -> None:
    """List and revoke what people have allowed to run again, in the store or through a server."""


@grants.command("list")
@source_options
@tenant_option
@_conversation_option
@json_option
def list_(source: Source, tenant_id: str, conversation: str | None) -> None:
    """Show each live grant: what it covers, who gave it, its time left and its uses."""
    holder = _reach(source, tenant_id)
    if not (live := holder.live(conversation)):
        _check_conversation(holder, conversation)
    lines = [line for grant in live for line in grant_lines(grant, grant.id[:_SHORT_ID])]
    emit({"ok": True, "grants": list(map(_plain, live))}, *(lines or ["No grant is live."]))


@grants.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "every", is_flag=True, help="All of the tenant's, or the conversation's.")
@source_options
@tenant_option
@_conversation_option
@json_option
def revoke(
    ids: tuple[str, ...], every: bool, source: Source, tenant_id: str, conversation: str | None
) -> None:
    """End grants, by the ids that `list` shows. From the next call on, each asks again."""
    if bool(ids) == every:
        raise click.UsageError("Give either the grants' ids, or --all.")
    holder = _reach(source, tenant_id)
    if every:
        count, unknown = holder.revoke_all(conversation), []
        if not count:
            _check_conversation(holder, conversation)
    else:
        # An id that has just run out must not keep the others from being revoked.
        live = [grant.id for grant in holder.live(conversation)]
        named = {given: _starting_with(given, live) for given in ids}
        count = holder.revoke([each for found in named.values() for each in found])
        unknown = [given for given, found in named.items() if not found]
    done = f"Revoked {counted(count, 'grant')}."
    if unknown:
        raise InvalidInputError("ID", f"no live grant has the id {quoted(unknown[0], 64)}. {done}")
    emit({"ok": True, "revoked": count}, done)


def _check_conversation(holder: "_InStore | _AtServer", conversation: str | None) -> None:
    """To find nothing under a mistyped id would look like success."""
    if conversation is not None and (live := holder.live(None)):
        others = list(dict.fromkeys(quoted(grant.scope.conversation_id, 80) for grant in live))
        problem = f"has no live grant. Among those that have are {', '.join(others[:5])}"
        raise InvalidInputError("--conversation", problem)


def _starting_with(given: str, ids: Sequence[str]) -> list[str]:
    start = given.strip().lower()
    return [each for each in ids if len(start) >= _SHORT_ID and each.startswith(start)]


def _plain(grant: LiveGrant) -> dict[str, Any]:
    return {
        "id": grant.id,
        "scope": grant.scope.to_dict(),
        "occurrence": grant.occurrence.to_dict(),
        "responder": grant.responder and grant.responder.to_dict(),
        "issued_at": grant.issued_at,
        "expires_at": grant.expires_at,
        "uses": grant.uses,
        "log_index": grant.log_index,
    }


def _reach(source: Source, tenant_id: str) -> "_InStore | _AtServer":
    if source.server is None:
        store = source.store()
        check_sole_tenant(store, tenant_id, "use --tenant ID")
        return _InStore(store, tenant_id)
    return _AtServer(source, tenant_id if tenant_is_given() else None)


class _InStore:
    """It needs no key."""

    def __init__(self, store: "OpenStore", tenant_id: str) -> None:
        self._store, self._tenant_id = store, tenant_id

    def live(self, conversation: str | None) -> list[LiveGrant]:
        from answerseal.service import _granting, _listing

        where = _listing.scope("approval", conversation, self._tenant_id)
        return _granting.every_live(self._store, where, _now())

    def revoke(self, ids: Sequence[str]) -> int:
        return self._store.grants.revoke(self._tenant_id, digests_of(ids), _now)

    def revoke_all(self, conversation: str | None) -> int:
        from answerseal.service import _listing

        where = _listing.scope("approval", conversation, self._tenant_id)
        return self._store.grants.revoke_all(where, _now)


class _AtServer:
    def __init__(self, source: Source, tenant_id: str | None) -> None:
        with needs_extra("dialer"):
            from answerseal.dialer import ApprovalDialer
        self._dialer, self._tenant_id = source.dial(ApprovalDialer), tenant_id

    def live(self, conversation: str | None) -> list[LiveGrant]:
        return self._dialer.list_grants(conversation_id=conversation, tenant_id=self._tenant_id)

    def revoke(self, ids: Sequence[str]) -> int:
        return self._dialer.revoke_grants(ids, tenant_id=self._tenant_id)

    def revoke_all(self, conversation: str | None) -> int:
        tenant_id = self._tenant_id
        return self._dialer.revoke_all_grants(conversation_id=conversation, tenant_id=tenant_id)


def _now() -> int:
    return int(time.time())
