"""`answerseal ask`: a shell script as the worker."""

import os
import sys
import time
import uuid
from collections.abc import Callable

import click

from answerseal import InvalidInputError, Question, Verifier, _files
from answerseal._encoding.display import printable
from answerseal.cli._key_options import keys_option, load_keys
from answerseal.cli._output import REJECTED, emit, json_option, wants_json
from answerseal.cli._store_options import DEFAULT_KEYS, load_store, store_option, tenant_option
from answerseal.cli._value_options import question_shape_options

_GRACE_SECONDS = 10


@click.command()
@click.argument("prompt")
@question_shape_options
@click.option("--wait", is_flag=True, help="Wait for the answer, verify it and print it.")
@click.option("--timeout", type=float, metavar="SECONDS", help="When the server times it out.")
@click.option("--conversation", default="shell", metavar="ID", help="Default: shell.")
@click.option("--turn", default="ask", metavar="ID", help="Default: ask.")
@click.option("--call-id", metavar="ID", help="Repeat it to ask only once. Default: a new one.")
@tenant_option
@store_option
@keys_option
@json_option
def ask(
    prompt: str,
    make_question: Callable[[str], Question],
    wait: bool,
    timeout: float | None,
    conversation: str,
    turn: str,
    call_id: str | None,
    tenant_id: str,
    store_url: str | None,
    keys_source: str | None,
) -> None:
    """Ask a person a question.

    With --wait it prints each chosen label, then any text, a line each, and exits 1 if there is
    none. Without, it prints the call id, with which to ask again later.
    """
    from answerseal._worker.arguments import YEAR
    from answerseal.service import Worker

    question, store = make_question(prompt), load_store(store_url)
    if (
        keys_source is None
        and not _files.setting("ANSWERSEAL_KEYS")
        and os.path.exists(DEFAULT_KEYS)
    ):
        keys_source = DEFAULT_KEYS
    worker = Worker(store, Verifier(load_keys(keys_source)))
    [request] = worker.ask(
        [question],
        conversation_id=conversation,
        turn_id=turn,
        call_id=uuid.uuid4().hex if call_id is None else call_id,
        tenant_id=tenant_id,
        timeout=timeout,
    )
    at = request.occurrence
    if not wait:
        emit({"ok": True, "occurrence": at.to_dict(), "is_new": request.is_new}, at.call_id)
        return

    if sys.stderr.isatty():
        click.echo("Waiting for an answer, for example from `answerseal inbox`.", err=True)
    left = None if request.deadline is None else max(0, request.deadline - time.time())
    if not worker.wait([at], timeout=None if left is None else min(left + _GRACE_SECONDS, YEAR)):
        problem = "passed, and no server timed the question out; is `answerseal serve` running?"
        raise InvalidInputError("--timeout", problem)
    # The keys are read again, as they may have rotated during the wait.
    state = Worker(store, Verifier(load_keys(keys_source))).get_answer(at, question)
    answer = state and state.answer
    lines = [*answer.labels, *filter(None, [answer.text])] if answer else []
    if wants_json():
        emit({"ok": bool(lines), **(answer.to_dict() if answer else {})})
    elif not lines:
        click.echo(f"No answer: {answer.state if answer else 'purged'}.", err=True)
    else:
        for line in lines:  # a script gets the exact text; a terminal gets it escaped
            click.echo(printable(line) if sys.stdout.isatty() else line, color=True)
    if not lines:
        raise click.exceptions.Exit(REJECTED)
