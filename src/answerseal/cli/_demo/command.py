"""`answerseal demo`: the whole flow in one process, under a key that is never saved."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from answerseal import (
    Answer,
    Decision,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    VerificationError,
    Verifier,
)
from answerseal.cli._demo.calls import replay_calls
from answerseal.cli._output import REJECTED, emit, json_option
from answerseal.policy import Approver, Policy, PolicyVerifier
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer


@click.command()
@click.option("--calls", metavar="FILE|-", help="Approve each tool call in a JSON Lines file.")
@click.option(
    "--web",
    is_flag=True,
    help="Serve the web inbox on localhost, with sample requests. Needs the [web] and [server] "
    "extras.",
)
@click.option("--port", type=click.IntRange(0, 65535), help="With --web. Default: any free port.")
@json_option
@click.pass_context
def demo(ctx: click.Context, calls: str | None, web: bool, port: int | None) -> None:
    """Walk a question, an approval and a two-person rule through server, edge and worker.

    For --calls, a line has conversation_id, turn_id, call_id, tool and arguments (JSON text or an
    object), and may have index and tenant_id. Other members are ignored. Where a conversation
    reuses a call id, the earlier approval is offered for the later call, and must be refused.
    """
    if web and calls is not None:
        raise click.UsageError("Give --web or --calls, not both.")
    if port is not None and not web:
        raise click.UsageError("--port needs --web.")
    if web:
        from answerseal.cli._demo.web import run_web_demo

        ctx.exit(run_web_demo(port or 0))
    ctx.exit(_tour() if calls is None else replay_calls(calls))


def _tour() -> int:
    keyring = Keyring.generate()
    server, public_keys = Signer(keyring), keyring.public_keys()
    edge, worker = Verifier(public_keys), Verifier(public_keys)
    ada = Responder("slack", "T01", "U42", "Ada")
    steps: list[dict[str, str]] = []
    lines: list[str] = []

    def step(party: str, action: str) -> None:
        steps.append({"party": party, "action": action})
        lines.append(f"  {party:6}  {action}")

    lines.append("A question")
    asked = Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9")
    question = Question("Deploy where?", options=["staging", "production"])
    step("worker", f'asks "{question.prompt}" (staging or production) on turn {asked.turn_id}')
    token = server.mint_answer_token(asked, question)
    step("server", f"mints a token of {len(token)} characters for that question on that turn")
    edge.verify_answer_token(token, asked, question)
    step("edge", "verifies the token and shows the question; Ada picks option 1")
    Verifier(keyring).verify_answer_token(token, asked, question)
    record = server.sign_answer(asked, question, Answer.select(1), responder=ada)
    step("server", "verifies the token that came back, and signs her answer")
    answer = worker.verify_answer(record, asked, question)
    step("worker", f"verifies the record, and reads: {answer.labels[0]}")

    lines += "", "An approval"
    at = Occurrence(conversation_id="c1", turn_id="t4", call_id="call_10")
    call = ToolCall("refund", {"amount": 100})
    step("worker", f"wants to run {call.name} {call.args_json} on turn {at.turn_id}")
    token = server.mint_approval_token(at, call)
    step("server", "mints a token for that call on that turn")
    edge.verify_approval_token(token, at, call)
    step("edge", "verifies the token and shows the call; Ada approves")
    Verifier(keyring).verify_approval_token(token, at, call)
    record = server.sign_approval(at, call, Decision.approve(), responder=ada)
    step("server", "verifies the token that came back, and signs her approval")
    approval = worker.verify_approval(record, at, call)
    step("worker", f"verifies the record, and may run {call.name} {approval.call.args_json}")

    lines += "", "A two-person rule"
    bob = Responder("teams", "acme", "29:1b", "Bob")
    slack_key, teams_key = EdgeKey.generate(), EdgeKey.generate()
    roster = [
        Approver("ada", vouched=[(slack_key.public_key(), ada)]),
        Approver("bob", vouched=[(teams_key.public_key(), bob)]),
    ]
    count = PolicyVerifier(Policy(roster, threshold=2)).verify_quorum
    step("worker", "holds its own policy: both Ada, on Slack, and Bob, on Teams, must approve")
    from_ada = EdgeSigner(slack_key).sign_vote(at, call, Decision.approve(), ada)
    from_bob = EdgeSigner(teams_key).sign_vote(at, call, Decision.approve(), bob)
    step("edge", "each edge signs its own person's vote on that call")
    quorum = count([from_ada, from_bob], at, call)
    step("worker", f"verifies the votes, and counts: {' and '.join(quorum.approvers)}")

    lines += "", "Six misuses"
    ada_again = EdgeSigner(slack_key).sign_vote(at, call, Decision.approve(reason="Yes"), ada)
    in_their_names = [
        server.sign_approval(at, call, Decision.approve(), responder=who) for who in (ada, bob)
    ]
    an_hour_on = Verifier(public_keys, clock=lambda: time.time() + 3600)
    larger = ToolCall("refund", {"amount": 999})
    misuses = {
        "the approval, replayed on turn t5": _refusal(
            worker.verify_approval, record, replace(at, turn_id="t5"), call
        ),
        f"the approval, for {larger.args_json}": _refusal(
            worker.verify_approval, record, at, larger
        ),
        "the token, an hour later": _refusal(an_hour_on.verify_approval_token, token, at, call),
        "the approval, offered as an answer": _refusal(worker.verify_answer, record, at, question),
        "two votes, both from Ada": _refusal(count, [from_ada, ada_again], at, call),
        "the server, in both their names": _refusal(count, in_their_names, at, call),
    }
    for attempt, code in misuses.items():
        lines.append(f"  {attempt:36}{f'refused: {code}' if code else 'ACCEPTED'}")
    ok = all(misuses.values())
    attempts = [{"attempt": attempt, "code": code} for attempt, code in misuses.items()]
    emit({"ok": ok, "steps": steps, "misuses": attempts}, *lines)
    return 0 if ok else REJECTED


def _refusal(check: Callable[..., object], *arguments: Any) -> str | None:
    try:
        check(*arguments)
    except VerificationError as error:
        return error.code
    return None
