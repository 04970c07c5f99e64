"""`answerseal inbox`: an edge in the terminal."""

import contextlib
import getpass
import io
import queue
import secrets
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from answerseal import (
    Answer,
    Decision,
    InvalidInputError,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    Verifier,
    _files,
)
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.cli._inbox_dialogue import choose_answer, choose_decision, say
from answerseal.cli._input import standard_input
from answerseal.cli._key_options import keys_option, load_edge_key, load_keys
from answerseal.cli._output import emit, json_option, needs_extra

if TYPE_CHECKING:
    from answerseal.dialer import ApprovalDialer, QuestionDialer
    from answerseal.signing import EdgeSigner

Prompt: TypeAlias = QuestionPrompt | ApprovalPrompt


@click.command()
@click.option(
    "--server",
    default="http://127.0.0.1:8420",
    envvar="ANSWERSEAL_SERVER",
    show_default=True,
    metavar="URL",
    help="The control plane, or ANSWERSEAL_SERVER.",
)
@click.option(
    "--bearer-file", metavar="PATH", help="The edge's secret. Default: ANSWERSEAL_BEARER."
)
@click.option("--no-bearer", is_flag=True, help="Send none, to `serve --allow-anonymous`.")
@keys_option
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@click.option("--tenant", metavar="ID", help="Needed if the edge has several tenants.")
@click.option("--provider", metavar="NAME", help="Say who replies: the edge's registered provider.")
@click.option("--scope", default="", metavar="ID", help="Its registered scope.")
@click.option("--user", metavar="ID", help="Who replies. Default: your login name.")
@click.option("--edge-key", metavar="PATH", help="The edge's private key, to vouch for approvals.")
@click.option("--once", is_flag=True, help="Go through what is open now, then stop.")
@json_option
def inbox(
    server: str,
    bearer_file: str | None,
    no_bearer: bool,
    keys_source: str | None,
    conversation: str | None,
    tenant: str | None,
    provider: str | None,
    scope: str,
    user: str | None,
    edge_key: str | None,
    once: bool,
) -> None:
    """Answer questions and decide on tool calls as they arrive.

    Every prompt is verified before it is shown: under --keys, or else the server's own keys.
    """
    with needs_extra("dialer"):
        from answerseal.dialer import ApprovalDialer, QuestionDialer
    from answerseal.signing import EdgeSigner

    if provider is None and (edge_key or user or scope):
        raise InvalidInputError("--provider", "is needed with --edge-key, --user or --scope")
    bearer = _bearer(bearer_file, no_bearer)
    QuestionDialer(server, bearer=bearer).close()  # a bad address is named before keys are fetched
    if keys_source is None and not _files.setting("ANSWERSEAL_KEYS"):
        keys_source = server.rstrip("/") + "/.well-known/jwks.json"
        try:
            keys = load_keys(keys_source)
        except InvalidInputError as error:
            problem = f"is `answerseal serve` running there? {error.problem}"
            raise InvalidInputError("--server", problem) from None
    else:
        keys = load_keys(keys_source)
    edge = _Edge(
        QuestionDialer(server, bearer=bearer, verifier=Verifier(keys)),
        ApprovalDialer(server, bearer=bearer, verifier=Verifier(keys)),
        None if provider is None else Responder(provider, scope, user or getpass.getuser()),
        None if edge_key is None else EdgeSigner(load_edge_key(edge_key)),
    )
    where = {"conversation_id": conversation, "tenant_id": tenant}
    if isinstance(sys.stdin, io.TextIOWrapper):  # bad bytes then spoil one reply, not the stream
        sys.stdin = io.TextIOWrapper(standard_input(), sys.stdin.encoding, "surrogateescape")
    with contextlib.suppress(EOFError):
        for prompt in edge.open_now(where) if once else edge.arrivals(where):
            edge.handle(prompt)


def _bearer(path: str | None, none: bool) -> str | None:
    if none:
        if path is not None:
            raise InvalidInputError("--no-bearer", "cannot go with --bearer-file")
        return None
    if path is not None:
        return _files.read_text(path, "--bearer-file").strip()
    if secret := _files.setting("ANSWERSEAL_BEARER"):
        return secret
    remedy = "export ANSWERSEAL_BEARER=$(answerseal edges add terminal)"
    raise InvalidInputError("bearer", f"give --bearer-file, or run `{remedy}`")


@dataclass
class _Edge:
    questions: "QuestionDialer"
    approvals: "ApprovalDialer"
    responder: Responder | None
    signer: "EdgeSigner | None"

    def open_now(self, where: dict[str, Any]) -> list[Prompt]:
        prompts: list[Prompt] = [
            *self.questions.list_pending(**where),
            *self.approvals.list_pending(**where),
        ]
        if not prompts:
            say("Nothing is waiting.")
        return sorted(prompts, key=lambda prompt: prompt.created_at)

    def arrivals(self, where: dict[str, Any]) -> Iterator[Prompt]:
        """Open prompts as they come, less those that were settled elsewhere before their turn."""
        events: queue.SimpleQueue[Prompt | Exception] = queue.SimpleQueue()

        def follow(dialer: "QuestionDialer | ApprovalDialer") -> None:
            try:
                for prompt in dialer.watch(**where):
                    events.put(prompt)
            except Exception as error:
                events.put(error)

        for dialer in (self.questions, self.approvals):
            threading.Thread(target=follow, args=(dialer,), daemon=True).start()
        waiting: dict[tuple[Occurrence, type], Prompt] = {}
        idle = False
        while True:
            try:
                event = events.get(timeout=0 if waiting else 0.5)
            except queue.Empty:
                if waiting:
                    idle = False
                    yield waiting.pop(next(iter(waiting)))
                elif not idle:
                    idle = True
                    say("Waiting for requests. Ctrl-C stops.")
                continue
            if isinstance(event, Exception):
                raise event
            if event.is_open:
                waiting[event.occurrence, type(event)] = event
            else:
                waiting.pop((event.occurrence, type(event)), None)

    def handle(self, prompt: Prompt) -> None:
        from answerseal.dialer import CallError

        submission_id = secrets.token_hex(16)  # so that a second try learns if the first one won
        while True:
            choice = (
                choose_answer(prompt)
                if isinstance(prompt, QuestionPrompt)
                else choose_decision(prompt)
            )
            if choice is None:
                return say("Skipped; it stays open.")
            try:
                outcome = self._submit(prompt, choice, submission_id)
            except CallError as error:
                if error.connect_code == "unauthenticated":
                    raise
                unsure = error.connect_code in ("unavailable", "deadline_exceeded")
                say(f"{'Not confirmed' if unsure else 'Refused'}: {error}")
                continue
            result = {"occurrence": prompt.occurrence.to_dict(), "status": outcome.status}
            return emit(result | {"ok": outcome.persisted}, _RESULTS[outcome.status])

    def _submit(self, prompt: Prompt, choice: Answer | Decision, submission_id: str) -> Outcome:
        from answerseal.dialer import CallError
        from answerseal.dialer._watch import STALE

        try:
            return self._respond(prompt, choice, prompt.token, submission_id)
        except CallError as error:
            if error.code not in STALE:
                raise
        # The person outlasted the token. A fresh one will do, if it is for just what they saw.
        at = prompt.occurrence
        for fresh in self.open_now(
            {"conversation_id": at.conversation_id, "tenant_id": at.tenant_id}
        ):
            if fresh.occurrence == at and _asked(fresh) == _asked(prompt):
                return self._respond(prompt, choice, fresh.token, submission_id)
        return Outcome(status="already_decided")

    def _respond(
        self, prompt: Prompt, choice: Answer | Decision, token: str, submission_id: str
    ) -> Outcome:
        at, who = prompt.occurrence, self.responder
        if isinstance(choice, Answer):
            return self.questions.respond(
                at, choice, token, responder=who, submission_id=submission_id
            )
        if self.signer is None or who is None or not isinstance(prompt, ApprovalPrompt):
            return self.approvals.respond(at, choice, token, submission_id=submission_id)
        assertion = self.signer.sign_responder_assertion(at, prompt.call, choice, who)
        return self.approvals.respond(
            at, choice, token, responder=who, assertion=assertion, submission_id=submission_id
        )


def _asked(prompt: Prompt) -> Question | ToolCall:
    return prompt.question if isinstance(prompt, QuestionPrompt) else prompt.call


_RESULTS = {
    "recorded": "Recorded.",
    "already_decided": "Not recorded: it had already been decided, timed out or cancelled.",
    "unknown": "Not recorded: the server no longer has this request.",
}
