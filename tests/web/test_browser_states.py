"""The page tells the truth, and a second tap decides nothing, whatever happens while it is open."""

import asyncio
import threading
import time

import pytest
from playwright.sync_api import expect

from answerseal import Decision, Question, Responder, ToolCall
from answerseal.dialer import AsyncApprovalDialer
from answerseal.policy import Policy
from answerseal.web import Person
from tests.support.servers import until
from tests.web.office import AUTHENTICATOR, audit, browser, office, press, sees  # noqa: F401
from tests.web.world import REFUND

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 667}
LONG = ToolCall("Write", {"content": "".join(f"line {n}\n" for n in range(150)), "path": "a.txt"})
BOB = Responder("slack", "T1", "U1", "Bob")
DECIDES_AT = "([x, y]) => document.elementFromPoint(x, y)?.closest('[data-decides]')?.textContent"


def tells(page, words):
    notice = page.get_by_role("alert")
    expect(notice).to_contain_text(words)
    expect(notice).to_be_in_viewport(ratio=1)


def tap_twice(page, target, seconds):
    """Gives the deciding button, if any, that the first tap left under the finger."""
    expect(target).to_be_enabled()
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    point = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    page.mouse.click(*point)
    time.sleep(seconds)
    page.wait_for_load_state()
    under = page.evaluate(DECIDES_AT, point)
    page.mouse.click(*point)
    return under


@pytest.mark.parametrize("size", [PHONE, {"width": 1200, "height": 800}], ids=["phone", "desktop"])
def test_a_second_tap_after_any_change_of_step_decides_nothing(world, office, size):
    ann, posts = office.enrol("ann"), []
    ann.set_viewport_size(size)
    ann.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    to_review = "Edit first", "Review changes"
    for seconds in 0.3, 0.7:
        for call, *before, name in [
            (REFUND, "Edit first"),
            (REFUND, "Edit first", "Cancel"),
            (LONG, "Edit first", "Cancel"),
            (REFUND, *to_review),
            (LONG, *to_review),
            (REFUND, *to_review, "Keep editing"),
            (REFUND, "Abort"),
            (REFUND, "Abort", "Go back"),
            (None, "Decline to answer"),
            (None, "Decline to answer", "Go back"),
        ]:
            at = world.request(call, allow_edits=True) if call else world.ask(Question("Why?"))
            office.open(ann, at)
            ann.locator("#reason, #text").fill("Because.")
            for step in before:
                press(ann, step)
                if step == "Edit first":
                    ann.locator("#field-1").fill("7")
            button = ann.get_by_role("button", name=name, exact=True)
            assert tap_twice(ann, button, seconds) is None, (name, seconds)
            expect(ann.locator("main")).not_to_have_attribute("aria-busy", "true")
    assert {url.rpartition("/")[2] for url in posts} == {"review"}


def test_a_second_tap_after_a_vote_or_on_a_new_page_decides_nothing(world, office):
    ann = office.enrol("ann")
    ann.set_viewport_size(PHONE)
    for seconds in 0.3, 0.7:
        at = world.request(policy=Policy([world.vouched("ann"), world.vouched("bob")], 2))
        office.open(ann, at)
        assert tap_twice(ann, ann.get_by_role("button", name="Approve"), seconds) is None
        office.open(ann, at)
        sees(ann, "Your vote is counted")

        office.open(ann, other := world.request())
        ann.get_by_role("button", name="Approve").click(force=True)  # as the page arrives
        time.sleep(seconds)
        assert all(world.plane.approvals.get(each).is_open for each in (at, other))


@pytest.mark.parametrize("outage", [False, True], ids=["server up", "in an outage"])
def test_each_ending_is_said_in_view_with_what_became_of_the_reply(world, office, outage):
    def time_out(_):
        world.clock.now += 601
        world.plane.expire()

    def abort_the_turn(at):
        world.plane.cancel_turn(conversation_id=at.conversation_id, turn_id="t")

    ann = office.enrol("ann")
    ann.set_viewport_size(PHONE)
    for end, title in [
        (lambda at: world.decide_elsewhere(at, Decision.approve(), BOB), "Approved by Bob"),
        (lambda at: world.decide_elsewhere(at, Decision.deny(), BOB), "Denied by Bob"),
        (lambda at: world.decide_elsewhere(at, Decision.abort(), BOB), "Aborted by Bob"),
        (lambda at: (world.worker.withdraw(at), world.plane.expire()), "Withdrawn"),
        (abort_the_turn, "Withdrawn"),
        (time_out, "Timed out"),
    ]:
        office.open(ann, at := world.request(LONG, timeout=600))
        ann.locator("#reason").fill("I rang the customer.")
        if outage:
            world.stop_server()
            press(ann, "Deny")
            tells(ann, "It is safe to send it again")
        end(at)
        if outage:
            world.start_server()
        tells(ann, title)
        tells(ann, "Your denial was not recorded" if outage else "You had not replied")
        expect(ann.locator("main")).not_to_contain_text("send it again")
        expect(ann.locator("#unsent")).to_contain_text("I rang the customer.")
        expect(ann.get_by_role("button")).to_have_count(0)
    audit(ann, f"ended-{outage}")


def test_a_notice_follows_an_outage_to_its_end(world, office):
    ann = office.enrol("ann")
    office.open(ann, at := world.request(timeout=600))
    world.stop_server()
    press(ann, "Deny")
    tells(ann, "Your denial is not confirmed")
    expect(ann.locator("#times")).not_to_contain_text("left")
    world.start_server()
    tells(ann, "Your denial has not been recorded")

    # This time the reply arrives, and its answer is lost.
    ann.route("**/decide", lambda route: (route.fetch(), route.abort()))
    press(ann, "Deny")
    sees(ann, "Denied by you")
    expect(ann.get_by_role("alert")).to_be_empty()
    assert world.worker.get_approval(at).status == "deny"

    office.open(ann, world.request(timeout=4))
    world.stop_server()
    tells(ann, "The deadline has passed")
    expect(ann.get_by_role("button")).to_have_count(0)
    audit(ann, "overdue")


def test_a_hung_server_is_named_at_once(world, office, monkeypatch):
    ann, go_on, reply = office.enrol("ann"), threading.Event(), AsyncApprovalDialer.reply

    async def hung(*given, **options):
        await asyncio.to_thread(go_on.wait, 60)
        return await reply(*given, **options)

    monkeypatch.setattr(AsyncApprovalDialer, "reply", hung)
    office.open(ann, world.request())
    following = world.request()
    press(ann, "Approve")
    tells(ann, "Your approval is not confirmed yet")
    go_on.set()
    sees(ann, "Approved by you")
    ann.get_by_role("link", name="Next request").click()
    expect(ann).to_have_url(f"{office.url}/requests/{following.id}")


def test_votes_that_expire_and_a_request_that_closes_during_a_passkey_prompt(world, office):
    ann, bob = office.enrol("ann", "Ann Lee"), office.enrol("bob")
    at = world.request(policy=world.policy("ann", "bob"))
    office.open(ann, at)
    ann.locator("#reason").fill("The photos are clear.")
    press(ann, "Approve with passkey")
    sees(ann, "Your vote is counted")
    office.open(bob, at)
    sees(bob, "The photos are clear.")
    world.clock.now += 11 * 60 * 60
    office.sign_in_again(ann, "ann")
    world.clock.now += 11 * 60 * 60
    office.sign_in_again(ann, "ann")
    world.clock.now += 3 * 60 * 60
    expect(ann.get_by_role("button", name="Approve with passkey")).to_be_visible()

    ann.devtools.send("WebAuthn.setAutomaticPresenceSimulation", ann.device | {"enabled": False})
    press(ann, "Deny")
    tells(ann, "Waiting for your passkey")
    world.plane.cancel(at)
    tells(ann, "Your denial was not recorded")


def test_nothing_typed_is_lost_or_kept_without_a_word(world, office):
    ann = office.enrol("ann")
    office.open(ann, at := world.ask(Question("Where?", ["EU", "US"], allow_text=True)))
    ann.get_by_label("EU").check()
    ann.get_by_role("textbox").fill("but slowly")
    expect(ann.get_by_label("EU")).to_be_checked()
    tells(ann, "You have both chosen and written")
    press(ann, "Decline to answer")
    sees(ann, "To decline sends no text")
    audit(ann, "decline")
    press(ann, "Go back")
    ann.get_by_label("Something else").check()
    press(ann, "Send answer")
    sees(ann, "Answered by you")
    assert world.worker.get_answer(at).answer.text == "but slowly"

    office.open(ann, world.request(allow_edits=True))
    press(ann, "Edit first")
    ann.locator("#field-1").fill("5")
    press(ann, "Cancel")
    press(ann, "Bring it back")
    expect(ann.locator("#field-1")).to_have_value("5")
    press(ann, "Cancel")
    ann.reload()
    press(ann, "Edit first")
    expect(ann.locator("#field-1")).to_have_value("100")


def test_the_editor_has_real_controls_and_code_reads_as_a_difference(world, office):
    ann = office.enrol("ann")
    rules = {
        "amount": {"type": "integer", "minimum": 1, "maximum": 5000},
        "currency": {"enum": ["EUR", "USD"]},
        "urgent": {"type": "boolean"},
        "memo": {"type": ["string", "null"]},
        "note": {"type": "string"},
    }
    url = "https://p\u0430yments.example.com/" + "a" * 53
    args = {"amount": 10, "currency": "EUR", "urgent": False, "memo": None, "url": url}
    schema = {"properties": rules, "required": ["amount", "currency"]}
    office.open(
        ann, at := world.request(ToolCall("pay", args), allow_edits=True, edit_schema=schema)
    )
    press(ann, "Edit first")
    ann.get_by_role("textbox", name="amount").fill("1,000")
    ann.keyboard.press("Enter")
    tells(ann, "with no commas")
    audit(ann, "editor")
    ann.get_by_role("textbox", name="amount").fill("1000")
    ann.get_by_role("combobox", name="currency").select_option(label="“USD”")
    ann.get_by_role("combobox", name="urgent").select_option(label="Yes (true)")
    ann.get_by_role("textbox", name="note").fill("x")
    ann.get_by_role("textbox", name="note").fill("")
    ann.get_by_role("textbox", name="memo").fill("For March")
    ann.keyboard.press("Enter")
    press(ann, "Approve with changes")
    sees(ann, "has not taken this approval yet")
    world.clock.now += 10
    sees(ann, "It has not run")
    changes = {"amount": 1000, "currency": "USD", "urgent": True, "memo": "For March"}
    assert world.plane.approvals.get(at).approved_call.args == args | changes

    old = [f"\tif (n == {n % 3}) step();" for n in range(120)]
    new = [*old[:98], "\tif (n == 2) stop();", old[99] + " ", *old[100:]]
    edit = {"file_path": "a.c", "old_string": "\r\n".join(old), "new_string": "\r\n".join(new)}
    office.open(ann, world.request(ToolCall("Edit", edit)))
    rows = ann.locator(".side.line:visible bdi")
    expect(rows).to_have_count(10)
    assert len({row.bounding_box()["x"] for row in rows.all()}) == 1
    audit(ann, "difference")


def test_rows_stay_put_and_the_newest_is_one_tap_away(world, office):
    ann, made = office.enrol("ann"), [world.request() for _ in range(60)]
    ann.set_viewport_size(PHONE)
    ann.goto(office.url)
    third = ann.locator(f"#approval-{made[2].id}")
    place = third.bounding_box()
    world.decide_elsewhere(made[0], Decision.deny())
    expect(ann.locator(".cards li").first).to_contain_text("No longer waiting")
    assert third.bounding_box() == place
    ann.get_by_role("link", name="Newest first").click()
    newest = ann.locator(f"#approval-{made[-1].id}")
    expect(newest).to_be_in_viewport()
    place, later = newest.bounding_box(), world.request()
    world.decide_elsewhere(made[-2], Decision.deny())
    tells(ann, "1 new")
    sees(ann, "No longer waiting")
    assert newest.bounding_box() == place
    audit(ann, "steady")
    press(ann, "Show")
    expect(ann.locator(".cards a").first).to_have_id(f"approval-{later.id}")


def test_a_page_hides_when_its_person_leaves_and_follows_a_sign_in_beside_it(world, office):
    ann = office.enrol("ann")
    office.open(ann, at := world.request())
    other = ann.context.new_page()
    office.open(other, at)
    ann.goto(f"{office.url}/account")
    press(ann, "Sign out")
    tells(other, "You are signed out")
    expect(other.get_by_text("A-1")).to_be_hidden()
    assert "refund" not in other.title()
    audit(other, "hidden")
    other.reload()
    sees(other, "Sign in with a passkey")
    ann.bring_to_front()
    press(ann, "Sign in with a passkey")
    sees(other, "A-1")
    world.people.remove("ann")
    expect(other.get_by_text("A-1")).to_be_hidden()


def test_enrolment_outlives_a_password_manager_and_a_lost_reply_and_names_a_weak_key(world, office):
    ann, link = office.arrive(), world.people.invite(Person("ann"))
    ann.add_init_script("AuthenticatorAttestationResponse.prototype.getPublicKey = undefined")
    ann.route("**/enrol", lambda route: (route.fetch(), ann.context.clear_cookies(), route.abort()))
    ann.goto(link)
    press(ann, "Create a passkey")
    tells(ann, "out of reach")
    press(ann, "Confirm your passkey")
    sees(ann, "Your passkey is ready")
    assert len(world.people.approver("ann").passkeys) == 1

    weak = AUTHENTICATOR | {"transport": "usb", "hasUserVerification": False}
    bob = office.arrive(weak | {"isUserVerified": False})
    bob.goto(world.people.invite(Person("bob")))
    press(bob, "Create a passkey")
    tells(bob, "a security key that has a PIN set")


def test_a_tab_in_the_background_raises_the_browsers_own_notification(world, office):
    ann = office.enrol("ann")
    world.request(ToolCall("earlier", {}))
    ann.add_init_script("""
        window.shown = [];
        window.Notification = class extends Notification {
          static permission = "granted";
          constructor(title, options) { super(title, options); shown.push([title, options.body]); }
        };
        document.hasFocus = () => false;
    """)
    with ann.expect_response("**/news"):
        ann.goto(office.url)
    sees(ann, "earlier")
    time.sleep(0.5)
    world.request()
    expect(ann.locator(".cards li")).to_have_count(2)
    until(lambda: ann.evaluate("shown.length"))
    assert ann.evaluate("shown") == [["A call to refund waits for you", "Open it in answerseal."]]
