"""A process forks while it has a store open. Each program runs in an interpreter of its own."""

import os
import subprocess
import sys

import pytest

from answerseal.service import open_store
from tests.service.store.helpers import numbers, with_numbers

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

START = """
import os, sys, threading
from answerseal.service import StoreError, open_store
from answerseal.service._store import sqlite_connections

def add(store, n):
    store.database.write(bytes(32), lambda sql: sql.defer("INSERT INTO numbers VALUES (?)", [(n,)]))

def join():
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 0

url = sys.argv[1]
store = open_store(url)
"""


def run(program, url):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", START + program, url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_childs_writes_outlive_the_parents_store(store_url):
    with_numbers(open_store(store_url)).close()
    program = """
add(store, 0)
opened, closed = os.pipe(), os.pipe()
if not os.fork():
    own = open_store(url)
    add(own, 1)
    os.write(opened[1], b".")
    os.read(closed[0], 1)
    for n in range(2, 21):
        add(own, n)
    os._exit(0)
os.read(opened[0], 1)
store.close()
os.write(closed[1], b".")
join()
"""
    run(program, store_url)
    with open_store(store_url) as store:
        assert numbers(store) == list(range(21))


def test_a_parent_and_its_child_cannot_both_claim_an_approval(store_url):
    program = """
from answerseal import Decision, Occurrence, ToolCall, Verifier
from answerseal.service import ClaimError, ControlPlane, Worker
from answerseal.signing import Keyring, Signer

keyring, call = Keyring.generate(), ToolCall("refund", {})
at = Occurrence(conversation_id="c", turn_id="t", call_id="1")
def claim(store):
    try:
        Worker(store, Verifier(keyring)).claim(at, call)
        print("passed", flush=True)
    except ClaimError as error:
        print(error.code, flush=True)

Worker(store, Verifier(keyring)).request_approval(at, call)
token = Signer(keyring).mint_approval_token(at, call)
ControlPlane(store, Signer(keyring)).approvals.respond(at, Decision.approve(), token)
opened, closed = os.pipe(), os.pipe()
if not os.fork():
    own = open_store(url)
    os.write(opened[1], b".")
    os.read(closed[0], 1)
    claim(own)
    os._exit(0)
os.read(opened[0], 1)
store.close()
os.write(closed[1], b".")
join()
with open_store(url) as again:
    claim(again)
"""
    assert run(program, store_url).split() == ["passed", "already_claimed"]


def test_a_parent_that_is_writing_and_waiting_can_fork(store_url):
    with_numbers(open_store(store_url)).close()
    program = """
stop, written = threading.Event(), []
def write():
    while not stop.is_set():
        add(store, len(written))
        written.append(1)
writer = threading.Thread(target=write)
writer.start()
with store.changes.subscribe([bytes(32)]):
    for n in range(1, 4):
        if not os.fork():
            with open_store(url) as own:
                add(own, -n)
            sys.exit()
        stop.set() if n == 3 else None
    writer.join()
    join(), join(), join()
add(store, len(written))
store.close()
print(len(written))
"""
    last = int(run(program, store_url))
    with open_store(store_url) as store:
        assert numbers(store) == list(range(-3, last + 1))


def test_a_child_is_refused_a_file_whose_connection_crossed_the_fork(tmp_path):
    url = f"sqlite:///{tmp_path / 'a.db'}"
    with_numbers(open_store(url)).close()
    (tmp_path / "link.db").symlink_to("a.db")
    program = """
sqlite_connections._DRAIN_SECONDS = 0.01
begun, go_on = threading.Event(), threading.Event()
def slow(sql):
    sql.execute("INSERT INTO numbers VALUES (1)")
    begun.set()
    go_on.wait()
writer = threading.Thread(target=store.database.write, args=(bytes(32), slow))
writer.start()
begun.wait()
if not os.fork():
    open_store(url.replace("a.db", "other.db")).close()
    try:
        open_store(url.replace("a.db", "link.db"))
    except StoreError as error:
        print(error)
    sys.exit()
join()
go_on.set()
writer.join()
add(store, 2)
store.close()
"""
    assert "close the store before forking" in run(program, url)
    with open_store(url) as store:
        assert numbers(store) == [1, 2]


def test_a_scratch_store_outlives_a_child_and_not_its_owner():
    program = """
store.database.write(bytes(32), lambda sql: sql.defer("CREATE TABLE numbers (n INTEGER)", [()]))
add(store, 1)
if not os.fork():
    store.close()
    sys.exit()
join()
add(store, 2)
print(store.database.select("SELECT sum(n) FROM numbers")[0][0], store.database._path)
"""
    total, path = run(program, "sqlite:///:memory:").split()
    assert total == "3"
    assert not os.path.exists(os.path.dirname(path))
