"""How the state file in this folder was made. It never changes; add others beside it.

It ran with the first source that had a web inbox. `state-1.json` holds what the browsers kept. Its
secrets and its private key open nothing but this file.
"""

import contextlib
import json
import sqlite3
import tempfile
from pathlib import Path

from answerseal.web import Person
from tests.support.authenticator import Authenticator
from tests.web.world import Visitor, World, client_of

HERE = Path(__file__).parent


def fill(world, client):
    ann = Visitor(client)
    ann.authenticator = Authenticator("EdDSA")
    assert ann.enrol(world.people.invite(Person("ann", "Ånn Lee"))).status_code == 200
    begun = ann.post("/sign-in/begin").json()
    used = {"ticket": begun["ticket"], "reply": ann.authenticator.get(begun["options"])}
    assert ann.post("/sign-in", **used).status_code == 200
    return {
        "approver": world.people.approver("ann").to_dict(),
        "private_key": ann.authenticator.key.private_bytes_raw().hex(),
        "cookie": ann.headers["cookie"],
        "used_sign_in": used,
        "invitation": world.people.invite(Person("bob")),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        with client_of(world.inbox(tenant_id="")) as client:
            (HERE / "state-1.json").write_text(json.dumps(fill(world, client)) + "\n")
        with contextlib.closing(sqlite3.connect(world.state)) as connection:
            lines = list(connection.iterdump())
            # A dump leaves out the two numbers by which the file is recognised.
            for name in "application_id", "user_version":
                [number] = connection.execute(f"PRAGMA {name}").fetchone()
                lines.append(f"PRAGMA {name} = {number};")
        (HERE / "state-1.sql").write_text("\n".join(lines) + "\n", "utf-8")
