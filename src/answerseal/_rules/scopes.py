"""A call's scopes. They come from the call and its rule, so no model or edge chooses them."""

import os
from functools import lru_cache

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model.grant_offer import GrantOffer
from answerseal._model.scope import Scope
from answerseal._rules import paths, shell
from answerseal._rules.verdict import Ask, Verdict
from answerseal._rules.when import Call


def scopes_of(
    verdict: Verdict, call: Call, tenant_id: str, conversation_id: str
) -> tuple[Scope, ...]:
    """What must each have a live grant for the call to be covered. With none, it always asks."""
    if not isinstance(verdict, Ask) or verdict.grantable is None:
        return ()
    if (offer := verdict.demand.grant) is None:
        return ()
    starts = dict.fromkeys(_start(command.words, offer, call.cwd) for command in verdict.grantable)
    if len(starts) > _limits.SCOPES:
        return ()
    free = (*offer.any, offer.command)
    try:
        return tuple(
            Scope(
                tenant_id=tenant_id,
                conversation_id=conversation_id,
                tool=call.name,
                args={name: value for name, value in call.args.items() if name not in free},
                any=offer.any,
                command=offer.command,
                words=words,
                prefix=prefix,
                folder=call.cwd and os.path.normpath(call.cwd),
            )
            for words, prefix in starts or [((), False)]
        )
    except InvalidInputError:  # The scope is too large for a grant.
        return ()


def _start(
    words: tuple[str, ...], offer: GrantOffer, cwd: str | None
) -> tuple[tuple[str, ...], bool]:
    """The longest prefix with which the words start, or else all of them. And which it is."""
    fitting = [start for start in _prefixes(offer) if words[: len(start)] == start]
    prefix = max(fitting, key=len, default=())
    # Whoever allows `pytest` means this folder's tests, and not `pytest --basetemp ..`.
    if not prefix or paths.any_leads_out(paths.named_by(words[len(prefix) :]), cwd):
        return words, False
    return prefix, True


@lru_cache(maxsize=64)
def _prefixes(offer: GrantOffer) -> list[tuple[str, ...]]:
    return list(filter(None, map(shell.one_plain_command, offer.prefixes)))
