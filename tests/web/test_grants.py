"""Grants in the web inbox, over HTTP and in Chromium."""

import shlex

import pytest
from playwright.sync_api import expect

from answerseal import Occurrence
from answerseal.grants import GrantOffer
from answerseal.integrations import Gate, Rule
from tests.grants.helpers import at, live, offer
from tests.web.office import audit, browser, office, press, sees  # noqa: F401
from tests.web.test_browser import MARKUP
from tests.web.world import who


def test_a_grant_is_for_those_who_could_decide_its_request(world, ann, bob):
    offer(world.worker, at(1), responders=[who("ann")])
    assert bob.reply(at(1), "decide", action="grant").status_code == 404
    assert ann.reply(at(1), "decide", action="grant").status_code == 200
    [grant] = live(world.plane)
    assert (grant.responder.external_id, grant.expires_at - grant.issued_at) == ("ann", 3600)
    assert "No grant is live" in bob.read("/grants").text
    assert bob.post("/grants/revoke", id=grant.id).json() == {"revoked": 0}
    assert bob.post("/grants/revoke-all").json() == {"revoked": 0}
    assert ann.post("/grants/revoke", id=grant.id).json() == {"revoked": 1}


@pytest.mark.parametrize("change", [{"grant_seconds": 7200}, {"scopes": (), "grant_seconds": 0}])
def test_an_offer_that_changed_after_it_was_shown_is_not_taken(world, ann, change):
    offer(world.worker, at(1))
    shown = ann.read(at(1)).attribute("data-shown")
    offer(world.worker, at(1), **change)
    assert ann.reply(at(1), "decide", action="grant", shown=shown).status_code == 412
    assert (world.worker.get_approval(at(1)).status, live(world.plane)) == ("pending", [])


@pytest.mark.slow
def test_a_person_grants_sees_the_uses_and_revokes(world, office):
    ann = office.enrol("ann", "Ann Lee")
    terms = GrantOffer(seconds=3600, any=["description"], command="command", prefixes=["pytest"])
    gate = Gate(world.worker, approve={"Bash": Rule(grant=terms)}, cwd="/srv/shop")

    def run(turn, line):
        place = Occurrence(conversation_id="c1", turn_id=turn, call_id="call")
        return gate.run(place, ("Bash", {"command": line}), lambda command: "ok", wait=0).status

    assert run("1", f"pytest -x && git add {shlex.quote(MARKUP)} && make") == "pending"
    office.open(ann, at(1))
    sees(ann, "pytest with any further arguments")
    sees(ann, "/srv/shop")
    audit(ann, "grant-offer")
    expect(ann.locator("button.primary:visible")).to_have_text("Approve")
    press(ann, "Approve and allow for 1 hour")
    sees(ann, "Approved")
    audit(ann, "grant-given")
    assert run("2", "pytest tests") == "done"

    ann.get_by_role("navigation").get_by_role("link", name="Grants").click()
    sees(ann, "1 use")
    audit(ann, "grants")
    ann.locator("li", has_text="pytest").get_by_role("button", name="Revoke").click()
    expect(ann.locator(".grants > li:not(.gone)")).to_have_count(2)
    assert (run("3", "pytest tests"), run("4", "make")) == ("pending", "done")
    press(ann, "Revoke all")
    sees(ann, "No grant is live")
    assert run("5", "make") == "pending"
