"""`answerseal mint` and `answerseal sign`."""

from typing import Any

import click

from answerseal import (
    Answer,
    Decision,
    EdgePublicKey,
    EdgeVerifier,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    _limits,
)
from answerseal._model.answer import STATES
from answerseal._model.decision import EDGE_VERDICTS, VERDICTS, approved_call
from answerseal._model.value import Value
from answerseal.cli._input import read_artifact
from answerseal.cli._key_options import keyring_option, load_edge_key, load_keyring
from answerseal.cli._output import emit, json_option, keep_output_private
from answerseal.cli._request_options import (
    call_options,
    decision_options,
    question_options,
    request_options,
    responder_options,
)
from answerseal.cli._value_options import Decorator, bundle, flag, occurrence_options
from answerseal.signing import EdgeSigner, Signer


def _ttl_option(default: int) -> Decorator:
    about = "How long it is valid."
    return click.option("--ttl", default=default, metavar="SECONDS", show_default=True, help=about)


def _print(operation: str, artifact: str, at: Occurrence, **expected: Any) -> None:
    """The artifact alone; or, as JSON, with what it must match, as `verify --records` reads it."""
    line = {"operation": operation, "artifact": artifact, "occurrence": at.to_dict()}
    for name, value in expected.items():
        line[name] = value.to_dict() if isinstance(value, Value | EdgePublicKey) else value
    keep_output_private()
    emit(line, artifact)


@click.group()
def mint() -> None:
    """Mint a token: an invitation to reply to one request."""


@mint.command("answer-token")
@occurrence_options()
@question_options
@_ttl_option(_limits.DEFAULT_TOKEN_TTL)
@keyring_option
@json_option
def mint_answer_token(
    occurrence: Occurrence, question: Question, ttl: int, keyring_path: str | None
) -> None:
    """Invite an answer to a question."""
    token = Signer(load_keyring(keyring_path)).mint_answer_token(occurrence, question, ttl=ttl)
    _print("verify_answer_token", token, occurrence, question=question)


@mint.command("approval-token")
@occurrence_options()
@call_options
@_ttl_option(_limits.DEFAULT_TOKEN_TTL)
@keyring_option
@json_option
def mint_approval_token(
    occurrence: Occurrence, call: ToolCall, ttl: int, keyring_path: str | None
) -> None:
    """Invite a decision on a tool call."""
    token = Signer(load_keyring(keyring_path)).mint_approval_token(occurrence, call, ttl=ttl)
    _print("verify_approval_token", token, occurrence, call=call)


@mint.command("compact-token")
@occurrence_options()
@request_options
@_ttl_option(_limits.DEFAULT_TOKEN_TTL)
@keyring_option
@json_option
def mint_compact_token(
    occurrence: Occurrence, request: Question | ToolCall, ttl: int, keyring_path: str | None
) -> None:
    """Invite either in 56 characters, for a chat button."""
    token = Signer(load_keyring(keyring_path)).mint_compact_token(occurrence, request, ttl=ttl)
    member = "question" if isinstance(request, Question) else "call"
    _print("verify_compact_token", token, occurrence, **{member: request})


@click.group()
def sign() -> None:
    """Sign a record of what a person answered or decided."""


@sign.command("answer")
@occurrence_options()
@question_options
@bundle(
    "answer",
    Answer,
    indices=flag(
        "--select", type=int, multiple=True, metavar="INDEX", help="A chosen option, from 0."
    ),
    text=flag("--text", help="The answer in free text."),
    state=flag("--state", type=click.Choice(STATES), default="answered", show_default=True),
)
@responder_options(required=False)
@keyring_option
@json_option
def sign_answer(
    occurrence: Occurrence,
    question: Question,
    answer: Answer,
    responder: Responder | None,
    keyring_path: str | None,
) -> None:
    """Record the outcome of a question."""
    signer = Signer(load_keyring(keyring_path))
    record = signer.sign_answer(occurrence, question, answer, responder=responder)
    _print("verify_answer", record, occurrence, question=question)


@sign.command("approval")
@occurrence_options()
@call_options
@decision_options(VERDICTS)
@responder_options(required=False)
@click.option("--assertion", metavar="TEXT|-", help="An edge's word for the responder.")
@click.option("--edge-key", "edge_path", metavar="PATH", help="That edge's public key.")
@_ttl_option(_limits.DEFAULT_APPROVAL_TTL)
@keyring_option
@json_option
def sign_approval(
    occurrence: Occurrence,
    call: ToolCall,
    decision: Decision,
    responder: Responder | None,
    assertion: str | None,
    edge_path: str | None,
    ttl: int,
    keyring_path: str | None,
) -> None:
    """Record any verdict on a proposed tool call.

    With --assertion, the record names the edge's key, and is signed only if the assertion holds.
    """
    signer = Signer(load_keyring(keyring_path))
    edge_key = edge_kid = None
    if assertion is not None or edge_path is not None:
        if assertion is None or edge_path is None or responder is None:
            raise click.UsageError("--assertion and --edge-key need each other, and --responder.")
        assertion, edge_key = read_artifact(assertion, "assertion"), EdgePublicKey.load(edge_path)
        check = EdgeVerifier(edge_key).verify_responder_assertion
        edge_kid = check(assertion, occurrence, call, decision, responder).kid
    record = signer.sign_approval(
        occurrence, call, decision, responder=responder, edge_kid=edge_kid, ttl=ttl
    )
    _print(
        "audit_decision",
        record,
        occurrence,
        call=call,
        approved_call=approved_call(call, decision),
        assertion=assertion,
        edge_key=edge_key,
    )


@sign.command("responder-assertion")
@occurrence_options()
@call_options
@decision_options(EDGE_VERDICTS)
@responder_options(required=True)
@_ttl_option(_limits.ASSERTION_TTL)
@click.option(
    "--edge-key", "edge_path", metavar="PATH", required=True, help="The edge's private key."
)
@json_option
def sign_responder_assertion(
    occurrence: Occurrence,
    call: ToolCall,
    decision: Decision,
    responder: Responder,
    ttl: int,
    edge_path: str,
) -> None:
    """As an edge, vouch for who made a decision."""
    signer = EdgeSigner(load_edge_key(edge_path))
    assertion = signer.sign_responder_assertion(occurrence, call, decision, responder, ttl=ttl)
    expected = {"call": call, "decision": decision, "responder": responder}
    _print("verify_responder_assertion", assertion, occurrence, **expected)
