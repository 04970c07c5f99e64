"""Grants through the dialers, the terminal inbox and `answerseal grants`."""

import time

import pytest

from answerseal import Decision, Responder, Verifier
from answerseal.dialer import CallError
from answerseal.signing import EdgeKey, EdgeSigner, Keyring
from tests.cli.shell import json_lines, run
from tests.cli.test_inbox import inbox, unix  # noqa: F401
from tests.dialer.conftest import dial  # noqa: F401
from tests.grants.helpers import at, give, live, offer, use
from tests.service.helpers import ALICE, refused
from tests.support.stores import sql

# ruff: noqa: F811


def test_an_edge_gives_lists_and_revokes_in_its_own_tenants(site, dial, remote, clock):
    key = EdgeKey.generate()
    bearer = site.edges.add("chat", public_key=key.public_key(), provider="slack", scope="T01")
    dialer = dial("Approval", bearer=bearer)
    give(site.worker, site.plane, at(1, tenant_id="acme"))
    offer(remote, at(1), "make; ls", responders=[ALICE])
    vouching = {"responder": ALICE, "edge_signer": EdgeSigner(key, clock=clock)}
    assert (
        len(dialer.reply(dialer.get(at(1)), Decision.approve(), grant=60, **vouching).grants) == 2
    )

    [used] = use(remote, at(2), responders=[ALICE])
    listed = dialer.list_grants(conversation_id="c1")
    assert [(each.uses, each.responder) for each in listed] == [(1, ALICE), (0, ALICE)]
    assert dialer.revoke_grants([used.id]) == 1
    with refused("not_covered"):
        use(remote, at(3))
    assert dialer.revoke_all_grants(conversation_id=None) == 1
    for act in dialer.list_grants, dialer.revoke_all_grants:
        with pytest.raises(CallError, match="tenant"):
            act(conversation_id=None, tenant_id="acme")
    assert len(live(site.plane, tenant_id="acme")) == 1


def test_a_long_list_comes_whole(site, dial):
    for turn in range(2):
        give(site.worker, site.plane, at(turn), ";".join(f"{turn} {n}" for n in range(32)))
    assert len({grant.id for grant in dial("Approval").list_grants(conversation_id=None)}) == 64


def test_a_grant_under_a_key_that_the_edge_lacks_can_be_listed_and_revoked(site, dial):
    give(site.worker, site.plane, at(1))
    dialer = dial("Approval", verifier=Verifier(Keyring.generate().public_keys()))
    [grant] = dialer.list_grants(conversation_id=None)
    assert dialer.revoke_grants([grant.id]) == 1


def test_a_damaged_grant_makes_a_remote_workers_call_ask(site, remote):
    give(site.worker, site.plane, at(1))
    sql(site.store, "UPDATE answerseal_grants SET record = ?", b"\xff")
    with refused("not_covered"):
        use(remote, at(2))


def test_the_terminal_offers_a_grant_in_plain_words_and_revokes_it(site, inbox):
    offer(site.worker, at(1), "make \x1b[2J", responders=[unix("ann")])
    offer(site.worker, at(2), "ls")
    shown = inbox("\ng\na\n")
    assert "A grant also lets this run again, unasked, for 1 hour:" in shown
    assert "+ Command: \"make '\\u001b[2J'\", exactly" in shown.replace("\\\\", "\\")
    assert "\x1b[2J" not in shown
    assert [(grant.scope.words[0], grant.responder) for grant in live(site.plane)] == [
        ("make", unix("ann"))
    ]

    offer(site.worker, at(3), "ls")
    assert "Not shown: 1 live grant" in inbox("l\ns\n", "bob")
    assert "0 uses, given by unix ann" in inbox("l\n7\n1\ns\n")
    assert live(site.plane) == []


@pytest.mark.parametrize("source", ["store", "server"])
def test_the_command_lists_and_revokes(site, clock, tmp_path, monkeypatch, source):
    clock.now = int(time.time())
    monkeypatch.setenv("ANSWERSEAL_BEARER", site.bearer)
    where = (
        f"--{source}",
        {"store": f"sqlite:///{tmp_path / 'site.db'}", "server": site.url}[source],
    )
    who = Responder("slack", "T01", "U1", "Ann\x1b[2J")
    give(site.worker, site.plane, at(1), "make; ls; id", responder=who)
    [used] = use(site.worker, at(2))

    shown = run("grants", "list", *where).stdout
    assert shown.startswith(used.id[:12])
    assert "1 use, given by Ann\\u001b[2J (slack T01 U1)" in shown
    assert run("grants", "revoke", *where).exit_code == 2
    mistyped = run("grants", "revoke", "--all", "--conversation", "1", *where)
    assert (mistyped.exit_code, '"c1"' in mistyped.output) == (2, True)
    assert run("grants", "revoke", used.id[:3], *where).exit_code == 2
    partly = run("grants", "revoke", "0" * 12, used.id[:12], *where)
    assert (partly.exit_code, "Revoked 1 grant." in partly.output) == (2, True)
    assert json_lines(run("grants", "revoke", "--all", "--json", *where))[0]["revoked"] == 2
    assert run("grants", "list", *where).stdout == "No grant is live.\n"
