"""`answerseal log`: the commands that read a log. `verify` and `follow` have files of their own."""

import json
import sys
from typing import Any

import click

from answerseal import AnswersealError, Occurrence, printable
from answerseal._format.checkpoint import read_head
from answerseal._format.log import MAX_SIZE
from answerseal.cli._key_options import keyring_option, load_keyring
from answerseal.cli._log_follow import follow
from answerseal.cli._log_source import Source, source_options
from answerseal.cli._log_verify import from_option, verify
from answerseal.cli._output import counted, json_option, keep_output_private, wants_json
from answerseal.cli._records import shows_progress
from answerseal.cli._store_options import check_tenant, load_store, store_option, tenant_option

_WHO_SIGNS = "`answerseal serve` signs one within seconds, and `log checkpoint --sign` at once"


@click.group(commands=[verify, follow])
def log() -> None:
    """Read and check the log of decisions, which shows what is missing."""


@log.command()
@source_options
@tenant_option
@click.option("--sign", is_flag=True, help="First sign every log that needs it, as `serve` does.")
@keyring_option
@json_option
def checkpoint(source: Source, tenant_id: str, sign: bool, keyring_path: str | None) -> None:
    """Print the latest checkpoint, without verifying it."""
    if sign:
        from answerseal.service import ControlPlane
        from answerseal.service._keys import refuse_a_stranger
        from answerseal.signing import Signer

        store, keyring = source.store(), load_keyring(keyring_path)
        refuse_a_stranger(store, keyring)
        ControlPlane(store, Signer(keyring)).checkpoint()
    elif keyring_path is not None:
        raise click.UsageError("--keyring goes with --sign.")
    text = source.reader().latest(tenant_id=tenant_id)
    if text is None:
        problem = f"the tenant's log has no checkpoint; once it has a decision, {_WHO_SIGNS}"
        raise _not_there("no_checkpoint", problem)
    _print_text("checkpoint", text)


@log.command()
@source_options
@tenant_option
@click.option("--conversation", metavar="ID", help="The conversation's id.")
@click.option("--turn", metavar="ID", help="The model step's id.")
@click.option("--call-id", metavar="ID", help="The tool call's id.")
@click.option("--index", type=int, default=0, metavar="N", help="The request's place in its call.")
@click.option(
    "--kind",
    type=click.Choice(["question", "approval"]),
    help="Which one, where an occurrence holds both. Default: the approval.",
)
@click.option(
    "--entry",
    type=click.IntRange(0, MAX_SIZE),
    metavar="N",
    help="Prove the entry with this number, in place of an occurrence.",
)
@json_option
def prove(
    source: Source,
    tenant_id: str,
    conversation: str | None,
    turn: str | None,
    call_id: str | None,
    index: int,
    kind: Any,
    entry: int | None,
) -> None:
    """Print the proof that the log holds one decision."""
    if entry is not None and not index and (conversation, turn, call_id, kind) == (None,) * 4:
        text = source.reader().prove_entry(entry, tenant_id=tenant_id)
    elif entry is None and conversation is not None and turn is not None and call_id is not None:
        ids = {"conversation_id": conversation, "turn_id": turn, "call_id": call_id}
        text = source.reader().prove(Occurrence(**ids, index=index, tenant_id=tenant_id), kind=kind)
    else:
        raise click.UsageError("Give either --conversation, --turn and --call-id, or --entry.")
    if text is None:
        problem = f"no checkpoint holds that decision; if it has just been made, {_WHO_SIGNS}"
        raise _not_there("not_logged", problem)
    _print_text("proof", text)


@log.command()
@store_option
@tenant_option
@from_option
@json_option
def export(store_url: str | None, tenant_id: str, start: int) -> None:
    """Print the whole log with its records, for `log verify`."""
    from answerseal.service import export_log, tenant_ids
    from answerseal.service._log_export import log_size

    store = load_store(store_url)
    check_tenant(tenant_id, known := tenant_ids(store), "export each one's log with --tenant ID")
    keep_output_private()
    if others := len(set(known) - {tenant_id}):
        note = (
            f"Left out {counted(others, 'other tenant')}. Export each one's log with --tenant ID."
        )
        click.echo(note, err=True)
    lines = export_log(store, tenant_id=tenant_id, start=start)
    first = next(lines)
    click.echo(json.dumps(first))
    size = read_head(first["checkpoint"])[0].size
    if (newer := log_size(store, tenant_id) - size) > 0:
        note = f"Left out {counted(newer, 'decision')} that no checkpoint holds yet; {_WHO_SIGNS}."
        click.echo(note, err=True)
    hidden = not shows_progress() or sys.stdout.isatty()
    with click.progressbar(
        lines, size, "Exporting", hidden=hidden, file=sys.stderr, update_min_steps=256
    ) as shown:
        sys.stdout.writelines(json.dumps(line) + "\n" for line in shown)
    sys.stdout.flush()


def _not_there(code: str, problem: str) -> AnswersealError:
    # It is imported here so that `log verify` starts without loading the worker.
    from answerseal._worker.errors import ServiceError

    return ServiceError(code, problem)


def _print_text(name: str, text: str) -> None:
    """The exact bytes, whatever the terminal's encoding and line ends, because they are signed."""
    if wants_json():
        click.echo(json.dumps({"ok": True, name: text}))
    else:
        # It is not verified yet, so it could hold anything that a terminal obeys.
        click.echo(printable(text, multiline=True).encode(), nl=False)
