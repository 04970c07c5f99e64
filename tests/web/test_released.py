"""A state file that the first web inbox wrote opens whole."""

import contextlib
import json
import sqlite3

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from answerseal import InvalidInputError
from answerseal.policy import Approver
from answerseal.web import Person
from tests.support import ROOT
from tests.support.authenticator import Authenticator
from tests.web.world import ORIGIN, Visitor, World, client_of

FOLDER = ROOT / "tests" / "web" / "released"


def test_its_people_passkeys_sign_ins_and_invitations_all_hold(tmp_path):
    saved = json.loads((FOLDER / "state-1.json").read_text())
    with contextlib.closing(sqlite3.connect(tmp_path / "web.db")) as connection:
        connection.executescript((FOLDER / "state-1.sql").read_text("utf-8"))

    with World(tmp_path) as world:
        assert world.people.list() == [Person("ann", "Ånn Lee"), Person("bob")]
        approver = world.people.approver("ann")
        assert approver == Approver.from_dict(saved["approver"])
        assert world.people.invite(Person("cy")).startswith(f"{ORIGIN}/invitation#")
        with pytest.raises(InvalidInputError, match="holds the people of tenant"):
            world.inbox(tenant_id="other")

        with client_of(world.inbox()) as client:
            assert "Ånn Lee" in Visitor(client, cookie=saved["cookie"]).read("/account").text
            assert Visitor(client).enrol(saved["invitation"]).status_code == 200
            replayed = Visitor(client).post("/sign-in", **saved["used_sign_in"])
            assert "has been used" in replayed.json()["detail"]

            ann = Visitor(client)
            ann.authenticator = authenticator = Authenticator("EdDSA")
            private_key = bytes.fromhex(saved["private_key"])
            authenticator.key = Ed25519PrivateKey.from_private_bytes(private_key)
            [authenticator.passkey] = approver.passkeys
            assert ann.sign_in().status_code == 200
