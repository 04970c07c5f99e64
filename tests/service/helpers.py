from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

import pytest

from answerseal import Answer, AnswersealError, Decision, Occurrence, Responder

IDS = {"conversation_id": "c1", "turn_id": "t3", "call_id": "ask_1"}
ALICE, BOB = Responder("slack", "T01", "U1", "Alice"), Responder("slack", "T01", "U2", "Bob")


def place(call_id, **ids):
    return Occurrence(**{"conversation_id": "c1", "turn_id": "t3", "call_id": call_id} | ids)


def prompt_at(side, at):
    prompts = side.list_pending(conversation_id=at.conversation_id, tenant_id=at.tenant_id)
    return next(prompt for prompt in prompts if prompt.occurrence == at)


def decide(server, at, decision=None, **options):
    token = prompt_at(server.approvals, at).token
    return server.approvals.respond(at, decision or Decision.approve(), token, **options)


def answer(server, at, choice=None, **options):
    token = prompt_at(server.questions, at).token
    return server.questions.respond(at, choice or Answer.select(1), token, **options)


@contextmanager
def refused(code, kind=AnswersealError):
    with pytest.raises(kind) as caught:
        yield
    assert caught.value.code == code


def at_once(*jobs):
    """Run the jobs on threads that start together. Gives each one's result or error."""
    barrier = Barrier(len(jobs))

    def run(job):
        barrier.wait()
        try:
            return job()
        except AnswersealError as error:
            return error

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))
