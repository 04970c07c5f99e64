"""The log that the migration builds from a store of the first release, on both databases."""

import json
from pathlib import Path

import pytest

from answerseal import Verifier
from answerseal.service import ControlPlane, Worker, open_store, purge
from tests.cli.shell import json_lines, run
from tests.log.stores import decide
from tests.service.frozen import RELEASED, TENANTS, jwks_with, load
from tests.support import Clock

FOLDER = RELEASED / "both"
SECOND_DECISION = """changed = (
    SELECT changed FROM answerseal_requests WHERE decision IS NOT NULL
    ORDER BY changed LIMIT 1 OFFSET 2
)"""  # Both tenants have the same history, so each change number is there twice.


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, keyring):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(Verifier.__init__.__kwdefaults__, "clock", Clock(2_000_000_000))
    Path("keys.json").write_text(json.dumps(jwks_with(FOLDER, keyring)))


def audit(url, tenant, *flags):
    """The export's records, the exit code of its check, and the first thing that this prints."""
    exported = run("log", "export", "--store", url, "--tenant", tenant)
    head, *lines = json_lines(exported)
    told = flags or ("--origin", head["checkpoint"].split("\n")[0], "--keep", "kept.txt")
    command = "log", "verify", "-", "--keys", "keys.json", "--tenant", tenant, "--json"
    result = run(*command, *told, stdin=exported.stdout)
    return [line["record"] for line in lines], result.exit_code, json_lines(result)[0]


@pytest.mark.parametrize("tenant", TENANTS, ids=["default", "named"])
def test_it_holds_every_decision_in_order_and_grows_from_there(
    kind, tenant, request, signer, verifier, clock
):
    url = load(request, FOLDER, kind)
    with open_store(url) as store:
        server = ControlPlane(store, signer)
        assert server.checkpoint() == 2
        records, exit_code, proven = audit(url, tenant)
        assert records == json.loads((FOLDER / f"{kind}.json").read_text())[tenant]
        assert (exit_code, proven["size"], proven["verified"]) == (0, 9, 9)

        clock.now += 7 * 86400
        assert purge(store, older_than=0, tenant_id=tenant, clock=clock) == 8
        server.expire()
        decide(Worker(store, verifier, clock=clock), server, [0], tenant)
        server.checkpoint()
    flags = "--extends", "kept.txt", "--purged-before", "2999-01-01"
    _, exit_code, proven = audit(url, tenant, *flags)
    assert (exit_code, proven["size"], proven["verified"], proven["purged"]) == (0, 12, 3, 8)


@pytest.mark.parametrize("damage", ["request = 'junk'", "decision = '[]'"])
def test_a_damaged_decision_is_logged_so_that_the_audit_names_it(kind, damage, request, signer):
    statement = f"UPDATE answerseal_requests SET {damage} WHERE {SECOND_DECISION}"
    url = load(request, FOLDER, kind, then=statement)
    with open_store(url) as store:
        ControlPlane(store, signer).checkpoint()
    records, exit_code, fault = audit(url, "")
    assert (len(records), exit_code) == (9, 1)
    assert (fault["entry"], fault["code"]) == (1, "missing_record")
