"""`answerseal verify`. The subcommand is the operation: an artifact never chooses its own."""

from typing import Any

import click
from click.core import ParameterSource

from answerseal import (
    Decision,
    EdgePublicKey,
    EdgeVerifier,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    Verifier,
)
from answerseal._audit.records import RecordChecker
from answerseal._model.decision import EDGE_VERDICTS
from answerseal._verification.results import Result
from answerseal.cli._fields import table
from answerseal.cli._input import read_artifact
from answerseal.cli._key_options import keyring_option, keys_option, load_keyring, load_keys
from answerseal.cli._output import emit, json_option
from answerseal.cli._records import jobs_option, leeway_option, load_fixed_keys, verify_records
from answerseal.cli._request_options import (
    call_options,
    decision_options,
    edited_args_flag,
    question_options,
    read_edited_args,
    request_options,
    responder_options,
)
from answerseal.cli._value_options import Decorator, occurrence_options

_EDITS_UNCHECKED = "the record approves edited arguments, which were not given and so not checked"
_artifact_argument = click.argument("artifact", metavar="ARTIFACT|-")


def _print(operation: str, result: Result, headline: str, *notes: str) -> None:
    fields = result.to_dict()
    given = ("occurrence", "question", "call", "proposed")
    emit(
        {"ok": True, "operation": operation, **fields} | ({"notes": notes} if notes else {}),
        headline,
        *table({name: value for name, value in fields.items() if name not in given}),
        *(f"note: {note}" for note in notes),
    )


@click.group(invoke_without_command=True, no_args_is_help=True)
@click.option("--records", metavar="FILE|-", help="Verify each line of a JSON Lines file.")
@jobs_option
@keys_option
@click.option(
    "--edge-key",
    "edge_path",
    metavar="PATH",
    help="The public key for verify_responder_assertion lines.",
)
@leeway_option
@json_option
@click.pass_context
def verify(
    ctx: click.Context,
    records: str | None,
    jobs: int | None,
    keys_source: str | None,
    edge_path: str | None,
    leeway: int,
) -> None:
    """Check an artifact, or a file of them, against what you expect.

    Name the kind of artifact as a command, or give --records. Any other kind gives wrong_domain.
    """
    if ctx.invoked_subcommand is not None:
        for option in ctx.command.params:
            if ctx.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"{option.opts[0]} cannot come before a command.")
        return
    if records is None:
        raise click.UsageError("Name the kind of artifact as a command, or give --records.")
    keys = load_fixed_keys(keys_source)
    edge_key = None if edge_path is None else EdgePublicKey.load(edge_path)
    ctx.exit(verify_records(records, RecordChecker(keys, edge_key, leeway), jobs))


def _add_check(kind: str, subject_options: Decorator, help: str, headline: str) -> None:
    """A subcommand that gives the `Verifier` method of its kind a question or a call."""
    operation = "verify_" + kind.replace("-", "_")

    @verify.command(kind, help=help)
    @_artifact_argument
    @occurrence_options()
    @subject_options
    @keys_option
    @leeway_option
    @json_option
    def check(
        artifact: str, occurrence: Occurrence, keys_source: str | None, leeway: int, **request: Any
    ) -> None:
        method = getattr(Verifier(load_keys(keys_source), leeway=leeway), operation)
        result = method(read_artifact(artifact), occurrence, *request.values())
        _print(operation, result, f"Verified: {headline}")


_add_check(
    "answer-token",
    question_options,
    "Check an open invitation to answer this question.",
    "an answer to this question is invited",
)
_add_check(
    "approval-token",
    call_options,
    "Check an open invitation to decide on this call.",
    "a decision on this call is invited",
)
_add_check(
    "answer",
    question_options,
    "Read the recorded outcome of this question.",
    "this is the outcome of the question",
)
_add_check(
    "approval",
    call_options,
    "The gate: pass only if this call is approved now.\n\n"
    "--tool and --args are the call that is about to run, with any edits.",
    "this call is approved",
)


@verify.command("compact-token")
@_artifact_argument
@occurrence_options()
@request_options
@keyring_option
@json_option
def verify_compact_token(
    artifact: str, occurrence: Occurrence, request: Question | ToolCall, keyring_path: str | None
) -> None:
    """Check a compact token, with the private keyring."""
    from answerseal.signing import Signer  # no other verification loads signing code

    signer = Signer(load_keyring(keyring_path))
    result = signer.verify_compact_token(read_artifact(artifact), occurrence, request)
    _print("verify_compact_token", result, "Verified: a reply to this request is invited")


@verify.command("audit-decision")
@_artifact_argument
@occurrence_options()
@call_options
@edited_args_flag("edited")
@keys_option
@leeway_option
@json_option
def audit_decision(
    artifact: str,
    occurrence: Occurrence,
    call: ToolCall,
    edited: str | None,
    keys_source: str | None,
    leeway: int,
) -> None:
    """Read any verdict on this call, however old.

    --tool and --args are the call that was proposed. A denial exits 0 too: to gate a call, use
    `verify approval`.
    """
    args = read_edited_args(edited)
    approved = None if args is None else ToolCall(call.name, args)
    verifier = Verifier(load_keys(keys_source), leeway=leeway)
    record = read_artifact(artifact)
    result = verifier.audit_decision(record, occurrence, call, approved_call=approved)
    notes = [_EDITS_UNCHECKED] if result.edited and approved is None else []
    _print("audit_decision", result, "Verified as history, which permits nothing", *notes)


@verify.command("responder-assertion")
@_artifact_argument
@occurrence_options()
@call_options
@decision_options(EDGE_VERDICTS)
@responder_options(required=True)
@click.option(
    "--edge-key", "edge_path", metavar="PATH", required=True, help="The edge's public key."
)
@leeway_option
@json_option
def verify_responder_assertion(
    artifact: str,
    occurrence: Occurrence,
    call: ToolCall,
    decision: Decision,
    responder: Responder,
    edge_path: str,
    leeway: int,
) -> None:
    """Check an edge's word on who made this decision."""
    check = EdgeVerifier(EdgePublicKey.load(edge_path), leeway=leeway).verify_responder_assertion
    result = check(read_artifact(artifact), occurrence, call, decision, responder)
    _print("verify_responder_assertion", result, "Verified: the edge vouches for this responder")
