"""`answerseal log verify`, which needs public keys and neither the store nor the network."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import click

from answerseal import InvalidInputError
from answerseal._audit.entries import LogChecker
from answerseal._audit.kept import check_replaceable, keep
from answerseal._audit.lines import read_lines
from answerseal._audit.records import RecordChecker
from answerseal._audit.whole_log import Audit, Expectations, opening_checkpoint
from answerseal._format import log
from answerseal._wire import grant_words
from answerseal.cli._input import known_as, open_input
from answerseal.cli._key_options import keys_option
from answerseal.cli._output import REJECTED, counted, emit, json_option
from answerseal.cli._records import check_lines, jobs_option, leeway_option, load_fixed_keys
from answerseal.log import KeptCheckpoint, LogVerifier

from_option = click.option(
    "--from",
    "start",
    type=click.IntRange(0, log.MAX_SIZE),
    default=0,
    metavar="N",
    help="Entries before N need no record. N is the size at the last audit.",
)


def _read_date(_ctx: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        date = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter("write a date as 2027-01-31, or 2027-01-31T09:00Z.") from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


@click.command()
@click.argument("path", metavar="FILE|-")
@keys_option
@click.option("--extends", "kept_path", metavar="FILE", help="A checkpoint that you kept.")
@click.option("--origin", metavar="NAME", help="The log's name, if you have kept no checkpoint.")
@click.option("--tenant", "tenant_id", metavar="ID", help="The tenant whose log this must be.")
@from_option
@click.option(
    "--purged-before",
    metavar="DATE",
    callback=_read_date,
    help="Accept purged records that are older than this date, in UTC.",
)
@click.option("--policy", "policy_path", metavar="FILE", help="Require this policy's quorum.")
@click.option(
    "--tool",
    "tools",
    multiple=True,
    metavar="NAME",
    help="A tool that --policy covers. Repeat it. Default: every tool.",
)
@click.option("--keep", "keep_path", metavar="FILE", help="If all holds, save the checkpoint here.")
@jobs_option
@leeway_option
@json_option
@click.pass_context
def verify(
    ctx: click.Context,
    path: str,
    keys_source: str | None,
    kept_path: str | None,
    origin: str | None,
    tenant_id: str | None,
    start: int,
    purged_before: float | None,
    policy_path: str | None,
    tools: tuple[str, ...],
    keep_path: str | None,
    jobs: int | None,
    leeway: int,
) -> None:
    """Check that an export is the whole log, and each record in it.

    It needs no store and no private key. It exits 1 if the export is wrong, and 2 for a mistake in
    your own flags or files.

    For several policies, verify once with each. Votes on a denial or an abort stay unchecked, and
    a call that ran under a grant has no quorum. --keep replaces only an empty file, or one with
    this checkpoint or that of --extends, since any other may be evidence.
    """
    if (kept_path is None) == (origin is None):
        raise click.UsageError("Say which log you expect, with either --extends or --origin.")
    if tools and policy_path is None:
        raise click.UsageError("--tool goes with --policy.")
    with known_as("kept", "--extends"):
        kept = None if kept_path is None else KeptCheckpoint.load(kept_path)
    if kept is not None and start > kept.size:
        problem = f"is past the kept checkpoint's size, which is {kept.size:,}"
        raise InvalidInputError("--from", f"{problem}; give the size at your last audit")
    policy = None
    if policy_path is not None:
        from answerseal.policy import Policy  # it is slow to load, and so is loaded only if needed
        from answerseal.policy._policy import current_policy

        policy = current_policy(Policy.load(policy_path))  # One roster judges the whole log.
    keys = load_fixed_keys(keys_source)
    verifier = LogVerifier(keys, origin=kept.origin if kept else str(origin).strip())
    expected = Expectations(kept, start, purged_before, tenant_id, frozenset(tools))

    with open_input(path, "export") as file:
        lines = read_lines(file)
        checkpoint = verifier.verify_checkpoint(opening_checkpoint(lines))
        records = RecordChecker(keys, None, leeway)
        checker = LogChecker(records, checkpoint.origin, policy, expected.tools)
        with Audit(checkpoint, expected) as audit:
            with closing(check_lines(checker, lines, jobs, file)) as batches:
                for batch in batches:
                    audit.add(batch)
            audit.finish()

    if audit.faults:
        _report_faults(audit)
        ctx.exit(REJECTED)
    _report_proven(audit)
    if keep_path is not None:
        check_replaceable(keep_path, checkpoint, kept)
        with known_as("path", "--keep"):
            keep(keep_path, checkpoint.text)


def _report_faults(audit: Audit) -> None:
    for entry, line, code, message in audit.faults:
        text = message.removeprefix(f"{code}: ")
        emit(
            {"ok": False, "entry": entry, "line": line or None, "code": code, "error": text},
            f"entry {entry}, line {line}: {code}: {text}" if line else f"{code}: {text}",
        )
    hidden = audit.fault_count - len(audit.faults)
    emit(
        {"ok": False, "faults": audit.fault_count, "first_entry": audit.faults[0].entry},
        f"Not verified: {counted(audit.fault_count, 'fault')}"
        + (f", of which {len(audit.faults)} are shown." if hidden else "."),
    )


def _report_proven(audit: Audit) -> None:
    checkpoint, kept, counts = audit.checkpoint, audit.expected.kept, audit.counts
    first, last = map(_date, audit.times)
    verified, purged, quorums = counts["verified"], counts["purged"], audit.quorums.total()
    unchecked = counts["decisions"] - verified - purged
    notes = [] if kept else ["without --extends, this may be an old log or a rewritten one"]
    data: dict[str, Any] = {
        "ok": True,
        "origin": checkpoint.origin,
        "size": checkpoint.size,
        "extends": kept and kept.size,
        "first": first,
        "last": last,
        "verified": verified,
        "purged": purged,
        "unchecked": unchecked,
        "purges": counts["purges"],
        "quorums": quorums,
        "votes_unchecked": counts["with_unchecked_votes"],
        "grants": counts["grant"],
        "revocations": counts["grant-revocation"],
        "covered_calls": counts["grant-use"],
        "covered_by": [
            {"responder": who and who.to_dict(), "calls": calls}
            for who, calls in audit.covered_by.most_common()
        ],
        "notes": notes,
    }
    extends = f", and extends the kept checkpoint of size {kept.size}" if kept else ""
    emit(
        data,
        f"Verified: the log is whole up to size {checkpoint.size}{extends}.",
        f"Its entries date from {first} to {last}.",
        f"{counted(counts['decisions'], 'record')}: {verified:,} verified, {purged:,} purged, "
        f"{unchecked:,} unchecked; {counted(counts['purges'], 'purge')}.",
        f"{counted(quorums, 'quorum')} verified; "
        f"{counted(counts['with_unchecked_votes'], 'record')} with unchecked votes.",
        *_on_grants(audit),
        *(f"note: {note}" for note in notes),
    )


def _on_grants(audit: Audit) -> Iterator[str]:
    counts = audit.counts
    if counts["grant"]:
        given = f"{counted(counts['grant'], 'grant')}, {counts['grant-revocation']:,} revoked"
        yield f"{given}; {counted(counts['grant-use'], 'call')} ran under a grant."
    for who, calls in audit.covered_by.most_common():
        yield f"  {calls:,} under those of {grant_words.giver(who)}"


def _date(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
