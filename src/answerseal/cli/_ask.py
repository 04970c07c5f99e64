"""`answerseal ask`: a shell script as the worker."""

import os
import sys
import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from answerseal import InvalidInputError, Question, Verifier, _files
from answerseal._encoding.display import printable
from answerseal._limits import YEAR
from answerseal.cli._key_options import keys_option, load_keys
from answerseal.cli._output import REJECTED, emit, json_option, needs_extra, wants_json
from answerseal.cli._server_options import (
    WORKER_BEARER,
    dialing,
    dialing_options,
    find_bearer,
    keys_url,
    names_no_keys,
    no_bearer,
)
from answerseal.cli._store_options import DEFAULT_KEYS, load_store, store_option, tenant_option
from answerseal.cli._value_options import question_shape_options

if TYPE_CHECKING:
    from answerseal._worker import BaseWorker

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
@click.option("--server", metavar="URL", help="Ask through this server, and not a store.")
@click.option(
    "--bearer-file", metavar="PATH", help="The worker's secret. Default: ANSWERSEAL_WORKER_BEARER."
)
@dialing_options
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
    server: str | None,
    bearer_file: str | None,
    keys_source: str | None,
) -> None:
    """Ask a person a question.

    With --wait it prints each chosen label, then any text, a line each, and exits 1 if there is
    none. Without, it prints the call id, with which to ask again later. Interrupting it
    leaves the question open. It exits 2 if no server ends it within 10 seconds of --timeout.

    ANSWERSEAL_SERVER counts as --server if a worker's secret is given. With no keys named, it uses
    the server's own, or jwks.json when it opens a store.
    """
    question = make_question(prompt)
    make_worker = _workers(store_url, server, bearer_file, keys_source)
    worker = make_worker()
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
    state = make_worker().get_answer(at, question)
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


def _workers(
    store_url: str | None, server: str | None, bearer_file: str | None, keys_source: str | None
) -> "Callable[[], BaseWorker]":
    """Each worker that this makes reads the keys afresh."""
    if server is not None and store_url is not None:
        raise InvalidInputError("--server", "cannot go with --store")
    bearer = find_bearer(bearer_file, WORKER_BEARER)
    # ANSWERSEAL_SERVER alone may be meant for `inbox`, so it counts only with a worker's secret.
    if server is None and store_url is None and bearer:
        server = _files.setting("ANSWERSEAL_SERVER") or None
    if server is None and bearer_file is not None:
        raise InvalidInputError("--bearer-file", "needs --server or ANSWERSEAL_SERVER")
    if names_no_keys(keys_source):
        if server is not None:
            keys_source = keys_url(server)
        elif os.path.exists(DEFAULT_KEYS):
            keys_source = DEFAULT_KEYS

    if server is None:
        from answerseal.service import Worker

        store = load_store(store_url)
        return lambda: Worker(store, Verifier(load_keys(keys_source)))

    with needs_extra("dialer"):
        from answerseal.dialer import RemoteWorker
    if not bearer:
        raise no_bearer(WORKER_BEARER)
    return lambda: RemoteWorker(
        server, bearer=bearer, verifier=Verifier(load_keys(keys_source)), **dialing()
    )
