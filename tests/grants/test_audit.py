"""`log verify` and `verify --records` on grants, from an honest store and a dishonest server."""

import json
import time

import pytest

from answerseal import Decision
from answerseal._format import log
from answerseal.log import LogVerifier
from answerseal.service import export_log, export_records, purge
from tests.cli.shell import run
from tests.grants.helpers import at, bash, give, scopes, use
from tests.log.test_verify_command import ANN, BOB, DAY, Server
from tests.service.helpers import ALICE, refused


def test_the_audit_says_how_many_calls_ran_under_whose_grants(
    worker, server, store, keyring, clock, tmp_path
):
    clock.now = int(time.time()) - 10
    [record, _] = give(worker, server, at(1), "make; ls", responder=ALICE).grants
    use(worker, at(2))
    use(worker, at(3), "make; ls")
    server.approvals.revoke_all_grants(conversation_id=None)
    (keys := tmp_path / "jwks.json").write_text(keyring.public_keys().to_json())

    def verify(*flags):
        server.checkpoint()
        head, *_ = lines = list(export_log(store))
        given = "--keys", keys, "--origin", head["checkpoint"].split()[0], *flags
        result = run("log", "verify", "-", *given, stdin="\n".join(map(json.dumps, lines)))
        assert result.exit_code == 0, result.output
        return result.stdout, given[3]

    shown, origin = verify()
    assert "2 grants, 2 revoked; 2 calls ran under a grant." in shown
    assert "Alice (slack T01 U1)" in shown
    records = "\n".join(map(json.dumps, export_records(store)))
    assert "5 verified" in run("verify", "--records", "-", "--keys", keys, stdin=records).output

    verifier = LogVerifier(keyring.public_keys(), origin=origin)
    assert verifier.verify_inclusion(server.log.prove_entry(1), at(1), record).index == 1
    for index, place in (3, at(2)), (5, at(1)):
        with refused("wrong_occurrence"):
            verifier.verify_inclusion(server.log.prove_entry(index), place, record)

    clock.now += 2 * DAY
    purge(store, older_than=0, clock=clock)
    assert "0 verified, 5 purged" in verify("--purged-before", "2999-01-01")[0]


class Dishonest(Server):
    def grant(self, decision=None):
        if decision is not None:
            self.approval(decision, at=at(1), call=bash("make"))
        [self.scope] = scopes("make")
        self.record = self.signer.sign_grant(at(1), self.scope, ttl=4 * DAY, responder=ANN)
        line = {"operation": "audit_grant", "artifact": self.record, "scope": self.scope.to_dict()}
        self.decided("grant", at(1), line)
        return self

    def use(self, place, line="make"):
        call, digests = bash(line), [log.record_digest(self.record)]
        entry = log.use_entry(self.clock.now, bytes.fromhex(place.id), call._digest, digests)
        grants = [{"artifact": self.record, "scope": self.scope.to_dict()}]
        values = {"occurrence": place.to_dict(), "call": call.to_dict(), "grants": grants}
        self.add(entry, {"operation": "audit_grant_use"} | values)
        return self

    def revoke(self):
        digest = log.record_digest(self.record)
        self.add(log.revocation_entry(self.clock.now, bytes.fromhex(at(1).id), digest))
        return self

    def wait(self):
        self.clock.now += 3 * DAY
        return self


@pytest.mark.parametrize(
    ("misdeed", "fault"),
    [
        (lambda server: server.revoke().use(at(2)), ("not_granted", 3)),
        (lambda server: server.wait().use(at(2)), ("expired", 2)),
        (lambda server: server.use(at(2), "make deploy"), ("wrong_request", 2)),
        (lambda server: server.use(at(2, conversation_id="c2")), ("wrong_request", 2)),
        (lambda server: server.use(at(2)).use(at(2)), ("repeated", 3)),
    ],
)
def test_a_use_that_no_live_grant_covers_is_found(tmp_path, misdeed, fault):
    server = misdeed(Dishonest(tmp_path).grant(Decision.approve()))
    assert server.first_fault(server.export()) == fault


@pytest.mark.parametrize("decision", [None, Decision.deny(), Decision.approve(args={"a": 1})])
def test_a_grant_without_an_unedited_approval_is_found(tmp_path, decision):
    server = Dishonest(tmp_path).grant(decision)
    assert server.first_fault(server.export())[0] == "not_approved"


def test_a_covered_call_does_not_meet_a_policy(tmp_path):
    server = Dishonest(tmp_path)
    server.approval(at=at(1), call=bash("make"), voters=[ANN, BOB])
    server.grant().use(at(2))
    assert server.proven(server.export())["covered_calls"] == 1
    assert server.first_fault(server.export(), "--policy", server.policy) == ("quorum_not_met", 2)
