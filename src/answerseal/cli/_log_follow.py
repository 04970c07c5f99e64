"""`answerseal log follow`, which an auditor runs where the store's writers cannot reach."""

from itertools import count
from time import sleep

import click

from answerseal import AnswersealError, InvalidInputError, printable
from answerseal._audit.kept import keep, successor
from answerseal._audit.whole_log import is_of_tenant
from answerseal.cli._key_options import keys_option, load_keys
from answerseal.cli._log_source import Source, source_options
from answerseal.cli._output import emit, json_option
from answerseal.cli._store_options import tenant_option
from answerseal.log import KeptCheckpoint, LogVerifier, VerifiedCheckpoint

# The codes of an outage. A proxy's failure arrives as one of the last four.
_OUTAGES = (
    "store_unavailable",
    "keys_unavailable",
    "needs_restore",
    "unavailable",
    "deadline_exceeded",
    "canceled",
    "rate_limited",
    "internal",
    "unknown",
    "unimplemented",
    "not_found",
)


@click.command()
@click.argument("path", metavar="FILE")
@source_options
@tenant_option
@keys_option
@click.option(
    "--every",
    type=click.FloatRange(0.1, 86_400),
    default=60,
    metavar="SECONDS",
    show_default=True,
    help="How long to wait between checks.",
)
@click.option("--once", is_flag=True, help="Check once, and exit.")
@json_option
def follow(
    path: str, source: Source, tenant_id: str, keys_source: str | None, every: float, once: bool
) -> None:
    """Keep the latest checkpoint in FILE, and exit 1 if one does not extend it.

    Start the file with `answerseal log checkpoint > FILE`. While the server cannot be reached, it
    warns and tries again, or with --once exits 1.
    """
    # A missing file is never started afresh here, or deleting it would hide a rollback.
    kept: KeptCheckpoint | VerifiedCheckpoint = KeptCheckpoint.load(path)
    if not is_of_tenant(kept.origin, tenant_id):
        raise InvalidInputError("--tenant", "is not the tenant of the kept checkpoint")
    keys = load_keys(keys_source)
    for checks_made in count():
        try:
            latest = _next(source, LogVerifier(keys, origin=kept.origin), kept, tenant_id, path)
        except AnswersealError as error:
            if once or not _is_outage(error, is_first_check=not checks_made):
                raise
            click.echo(f"Not checked, and will try again: {printable(str(error))}", err=True)
        else:
            if latest != kept:
                keep(path, latest.text)
                emit(
                    {"ok": True, "size": latest.size, "extends": kept.size},
                    f"Kept size {latest.size}, which extends size {kept.size}.",
                )
                kept = latest
        if once:
            return
        sleep(every)


def _is_outage(error: AnswersealError, *, is_first_check: bool) -> bool:
    """A store that cannot be opened at the first check is taken for a mistake in `--store`."""
    if isinstance(error, InvalidInputError):
        return error.field == "store" and not is_first_check
    return getattr(error, "code", None) in _OUTAGES


def _next(
    source: Source,
    verifier: LogVerifier,
    kept: KeptCheckpoint | VerifiedCheckpoint,
    tenant_id: str,
    path: str,
) -> VerifiedCheckpoint:
    # Each check opens the source anew. A restore replaces an SQLite store's file, and a connection
    # that stayed open would go on reading the old one.
    with click.Context(follow, parent=click.get_current_context()):
        found = source.reader().prove_consistency(kept.size, tenant_id=tenant_id)
    return successor(verifier, kept, found, path)
