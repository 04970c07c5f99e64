"""`answerseal log follow`, which an auditor runs where the store's writers cannot reach."""

from time import sleep

import click

from answerseal import AnswersealError, InvalidInputError, KeySet, VerificationError, printable
from answerseal._format.log import PROOF_HASHES
from answerseal.cli._key_options import keys_option, load_keys
from answerseal.cli._log_source import Reader, Source, source_options
from answerseal.cli._log_verify import is_of_tenant, keep
from answerseal.cli._output import emit, json_option
from answerseal.cli._store_options import tenant_option
from answerseal.log import KeptCheckpoint, LogVerifier, VerifiedCheckpoint

# The codes of an outage. Any other failure ends the command.
_PASSING = ("store_unavailable", "keys_unavailable", "unavailable", "deadline_exceeded")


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

    Start the file with `answerseal log checkpoint > FILE`.
    """
    # A missing file is never started afresh here, or deleting it would hide a rollback.
    kept: KeptCheckpoint | VerifiedCheckpoint = KeptCheckpoint.load(path)
    if not is_of_tenant(kept.origin, tenant_id):
        raise InvalidInputError("--tenant", "is not the tenant of the kept checkpoint")
    keys, reader = load_keys(keys_source), source.reader()
    while True:
        try:
            latest = _next(reader, LogVerifier(keys, origin=kept.origin), kept, tenant_id, path)
        except AnswersealError as error:
            if once or getattr(error, "code", None) not in _PASSING:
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
        if isinstance(keys, KeySet):  # a file may gain a key, and a URL is followed already
            keys = load_keys(keys_source)


def _next(
    reader: Reader,
    verifier: LogVerifier,
    kept: KeptCheckpoint | VerifiedCheckpoint,
    tenant_id: str,
    path: str,
) -> VerifiedCheckpoint:
    found = reader.prove_consistency(kept.size, tenant_id=tenant_id)
    if found is None:
        raise VerificationError("not_consistent", "the log is gone: it has no checkpoint")
    checkpoint, hashes = found
    try:
        # No true proof is as long as the limit, and a longer one is the server's fault, not ours.
        return verifier.verify_consistency(checkpoint, kept, hashes[:PROOF_HASHES])
    except VerificationError as error:
        # Two signed checkpoints that disagree are the evidence, so both are left on disk.
        keep(f"{path}.refused", checkpoint)
        detail = f"{error.detail}; the refused checkpoint is in {path}.refused"
        raise VerificationError(error.code, detail) from None
