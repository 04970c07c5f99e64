import asyncio
from base64 import b64decode

import pytest
from nacl.signing import SigningKey

from answerseal import Decision, InvalidInputError, Question, Verifier
from answerseal._format.log import read_entry
from answerseal.service import (
    AsyncControlPlane,
    ControlPlane,
    LogReader,
    StoreError,
    Worker,
    _checkpointing,
    export_log,
    purge,
)
from answerseal.service._store import tree
from answerseal.signing import Keyring, KeysUnavailableError, Signer
from tests.log.logs import at_number, root_of
from tests.log.stores import CALL, decide, latest, roll_back, verifier_of
from tests.service.helpers import answer, at_once, refused
from tests.support.stores import sql


class Backend:
    """A key outside the process, which runs `meanwhile` once during its next signature."""

    def __init__(self):
        self.key, self.meanwhile = SigningKey.generate(), None

    def public_key(self):
        return bytes(self.key.verify_key)

    def sign(self, message):
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            meanwhile()
        return self.key.sign(message).signature


def test_each_checkpoint_proves_every_record_and_extends_every_earlier_one(
    worker, server, keyring, monkeypatch
):
    monkeypatch.setattr(_checkpointing, "BATCH", 3)
    records, earlier = [], []
    for count in 1, 1, 3, 8:
        records += decide(worker, server, range(len(records), len(records) + count))
        assert server.checkpoint() == 1
        earlier.append(now := latest(keyring, server))
        verifier = verifier_of(keyring, now.text)
        assert now.size == len(records)
        for kept in earlier:
            text, hashes = server.log.prove_consistency(kept.size)
            assert verifier.verify_consistency(text, kept, hashes) == now
        for index, record in enumerate(records):
            proof = server.log.prove(at_number(index))
            assert proof == server.log.prove_entry(index)
            assert verifier.verify_inclusion(proof, at_number(index), record).index == index


def test_nothing_is_proven_before_a_checkpoint_holds_it(worker, server):
    assert server.checkpoint() == 0
    decide(worker, server, [0])
    assert server.log.latest() is server.log.prove_consistency(1) is None
    server.checkpoint()
    decide(worker, server, [1])
    worker.request_approval(at_number(2), CALL)
    assert [server.log.prove(at_number(n)) is None for n in range(4)] == [False, True, True, True]
    assert server.log.prove_entry(1) is None
    assert server.log.prove_consistency(9) == (server.log.latest(), ())


def test_every_way_of_ending_a_request_is_logged(worker, server, store, keyring, clock):
    for number in range(4):
        worker.request_approval(at_number(number), CALL, timeout=10 if number == 2 else None)
    server.cancel(at_number(0))
    worker.withdraw(at_number(1))
    clock.now += 60
    server.expire()
    server.cancel_turn(conversation_id="c", turn_id="t")
    server.checkpoint()
    _, *lines = export_log(store)
    assert sorted(line["record"]["occurrence"]["call_id"] for line in lines) == list("0123")
    assert latest(keyring, server).root == root_of([b64decode(line["entry"]) for line in lines])


def test_an_occurrence_with_a_question_and_a_call_has_a_proof_of_each(worker, server, keyring):
    at = at_number(0)
    worker.ask([Question("Go?", ["no", "yes"])], conversation_id="c", turn_id="t", call_id="0")
    records = {"question": answer(server, at).record, "approval": decide(worker, server, [0])[0]}
    server.checkpoint()
    verifier = verifier_of(keyring, server.log.latest())
    for index, (kind, record) in enumerate(records.items()):
        assert verifier.verify_inclusion(server.log.prove(at, kind=kind), at, record).index == index
    assert server.log.prove(at) == server.log.prove(at, kind="approval")


def test_each_tenant_has_a_log_of_its_own_and_only_a_grown_one_is_signed(worker, server, keyring):
    names = "", "a", "\0 +\n\u00e9"
    for count, name in enumerate(names, 1):
        decide(worker, server, range(count), name)
    assert [server.checkpoint(), server.checkpoint()] == [3, 0]
    decide(worker, server, [9], "a")
    assert server.checkpoint() == 1
    found = [latest(keyring, server, name) for name in names]
    assert [each.size for each in found] == [1, 3, 3]
    assert len({each.origin for each in found}) == 3


def test_a_change_of_key_signs_each_log_again_once(worker, server, keyring):
    for name in "ab":
        decide(worker, server, [0], name)
    server.checkpoint()
    before = latest(keyring, server, "a")
    keyring.stage()
    assert server.checkpoint() == 0
    for change in keyring.activate, lambda: keyring.revoke(keyring.active_kid):
        change()
        assert [server.checkpoint(), server.checkpoint()] == [2, 0]
        after = latest(keyring, server, "a")
        assert (after.kid, after.root) == (keyring.active_kid, before.root)


def test_replicas_a_step_apart_in_a_rotation_do_not_take_turns(
    worker, server, store, keyring, tmp_path
):
    keyring.stage()
    keyring.save(tmp_path / "ahead.json")
    ahead = Keyring.load(tmp_path / "ahead.json")
    ahead.activate()
    other = ControlPlane(store, Signer(ahead))
    decide(worker, server, [0])
    assert [each.checkpoint() for each in (server, other, server, other)] == [1, 1, 0, 0]


@pytest.fixture
def remote(store):
    """A backend, its keyring, and a worker and a control plane on it."""
    backend = Backend()
    keyring = Keyring.from_backend(backend, compact_secret=bytes(32))
    return backend, keyring, Worker(store, Verifier(keyring)), ControlPlane(store, Signer(keyring))


def test_a_decision_made_while_a_checkpoint_is_signed_gets_the_next(remote):
    backend, keyring, worker, server = remote
    decide(worker, server, [0])
    backend.meanwhile = lambda: at_once(lambda: decide(worker, server, [1]))
    assert (server.checkpoint(), latest(keyring, server).size) == (1, 1)
    assert (server.checkpoint(), latest(keyring, server).size) == (1, 2)


def test_a_slow_replica_does_not_replace_a_larger_checkpoint(remote, store):
    backend, keyring, worker, server = remote
    other = ControlPlane(store, Signer(keyring))
    decide(worker, server, [0])
    backend.meanwhile = lambda: (decide(worker, other, [1]), other.checkpoint())
    server.checkpoint()
    assert (latest(keyring, server).size, server.checkpoint()) == (2, 0)


def test_a_failed_signature_is_made_up_for(remote):
    backend, keyring, worker, server = remote
    decide(worker, server, [0])
    backend.meanwhile = lambda: 1 / 0
    with pytest.raises(KeysUnavailableError):
        server.checkpoint()
    assert (server.checkpoint(), latest(keyring, server).size) == (1, 1)


@pytest.mark.parametrize("how", ["signed", "read"])
@pytest.mark.parametrize("regrown", [1, 2, 3])
def test_a_rolled_back_store_gets_no_checkpoint_from_a_process_that_saw_more(
    worker, server, store, signer, keyring, how, regrown
):
    decide(worker, server, range(2))
    server.checkpoint()
    backup = server.log.latest()
    decide(worker, server, range(2, 4))
    (server if how == "signed" else ControlPlane(store, signer)).checkpoint()
    if how == "read":
        server.log.latest()
    roll_back(store, 2, backup)
    decide(worker, server, range(2, 2 + regrown), decision=Decision.deny())
    decide(worker, server, [0], "other")
    with pytest.raises(StoreError, match=r'log_damaged: the log of tenant "" .* rolled back'):
        server.checkpoint()
    assert server.log.latest() == backup
    assert latest(keyring, server, "other").size == 1


def test_a_larger_fork_in_the_store_does_not_make_a_process_forget(worker, server, store, signer):
    decide(worker, server, range(2))
    server.checkpoint()
    backup = server.log.latest()
    decide(worker, server, [2])
    server.checkpoint()
    roll_back(store, 2, backup)
    decide(worker, server, range(3, 6))
    ControlPlane(store, signer).checkpoint()
    assert server.log.latest().split("\n")[1] == "5"
    decide(worker, server, [6])
    with refused("log_damaged"):
        server.checkpoint()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE answerseal_tree SET hashes = substr(hashes, 1, 32)",
        "UPDATE answerseal_tree SET hashes = tenant_key WHERE position = 2",
        "DELETE FROM answerseal_log WHERE position = 3",
        "DELETE FROM answerseal_log WHERE position > 1",
        "UPDATE answerseal_checkpoints SET checkpoint = 'junk'",
        "UPDATE answerseal_store SET id = '00000000000000000000000000000000'",
        "UPDATE answerseal_store SET id = 'junk'",
        "UPDATE answerseal_tenants SET name = '\"other\"'",
    ],
)
def test_a_new_process_signs_no_tree_that_disagrees_with_the_stored_checkpoint(
    worker, server, store, signer, damage
):
    decide(worker, server, range(3))
    server.checkpoint()
    decide(worker, server, range(3, 5))
    sql(store, damage)
    with refused("log_damaged", StoreError):
        ControlPlane(store, signer).checkpoint()
    assert sql(store, "SELECT size FROM answerseal_checkpoints") == [(3,)]


def test_a_store_with_a_new_id_signs_its_logs_under_new_names(worker, server, store, keyring):
    decide(worker, server, range(2))
    server.checkpoint()
    before = latest(keyring, server)
    store.database.write(bytes(32), tree.renew_store_id)
    assert (server.log.latest(), server.checkpoint()) == (None, 1)
    after = latest(keyring, server)
    assert after.origin != before.origin
    assert after.root == before.root


def test_a_purge_leaves_the_log_whole(worker, server, store, keyring, clock):
    records = decide(worker, server, range(3))
    server.checkpoint()
    lines = export_log(store)
    next(lines)
    clock.now += 86400
    assert purge(store, older_than=0, clock=clock) == 3
    for under_way_or_new in lines, export_log(store):
        with refused("no_checkpoint"):
            list(under_way_or_new)
    server.checkpoint()
    _, *lines = export_log(store)
    assert [line["record"] for line in lines] == [None] * 4
    assert read_entry(b64decode(lines[3]["entry"])) == (clock.now, [0, 1, 2])
    proof = server.log.prove(at_number(1))
    assert verifier_of(keyring, server.log.latest()).verify_inclusion(
        proof, at_number(1), records[1]
    )


def test_the_async_control_plane_signs_and_proves_alike(worker, server, store, signer):
    decide(worker, server, range(3))

    async def use(server):
        signed, log = await server.checkpoint(), server.log
        proofs = log.latest(), log.prove(at_number(1)), log.prove_entry(2), log.prove_consistency(1)
        return signed, await asyncio.gather(*proofs)

    signed, proofs = asyncio.run(use(AsyncControlPlane(store, signer)))
    log = LogReader(store)
    expected = log.latest(), log.prove(at_number(1)), log.prove_entry(2), log.prove_consistency(1)
    assert (signed, proofs) == (1, list(expected))
    assert None not in proofs


def test_each_bad_argument_is_refused_by_name(server, store):
    for field, attempt in [
        ("store", lambda: LogReader("sqlite:///a.db")),
        ("tenant_id", lambda: server.log.latest(tenant_id=None)),
        ("size", lambda: server.log.prove_consistency(0)),
        ("index", lambda: server.log.prove_entry(-1)),
        ("occurrence", lambda: server.log.prove(0)),
        ("kind", lambda: server.log.prove(at_number(0), kind="answer")),
        ("start", lambda: next(export_log(store, start="1"))),
    ]:
        with pytest.raises(InvalidInputError, match=f"^{field}: "):
            attempt()
