"""The inbox's main flows in Chromium. Every page that a test reaches is audited."""

import pytest
from playwright.sync_api import expect

from answerseal import Decision, Occurrence, Question, Responder, ToolCall
from answerseal.integrations import Gate, Rule
from answerseal.policy import Approver, Policy
from answerseal.service import RequestContext
from answerseal.web import Person
from tests.web.office import audit, browser, office, press, sees  # noqa: F401
from tests.web.world import who

pytestmark = pytest.mark.slow

MARKUP = "</textarea></title>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
CONTEXT = RequestContext("It came broken.", "Maria", "Support agent", "https://tickets.example/1")


def test_two_peoples_passkeys_let_a_gated_tool_run_once(world, office):
    ann = office.arrive()
    link = world.people.invite(Person("ann", "Ann Lee"))
    ann.goto(link)
    sees(ann, "Create a passkey for Ann Lee (ann)")
    audit(ann, "invitation")
    press(ann, "Create a passkey")
    sees(ann, "Your passkey is ready")
    audit(ann, "account")
    bob = office.enrol("bob", "Bob Okafor")
    entries = [Approver.from_json(page.locator("#entry").inner_text()) for page in (ann, bob)]
    bob.goto(link)
    sees(bob, "This invitation has been used")
    audit(bob, "invitation-used")
    bob.goto(office.url)
    sees(bob, "Nothing is waiting")
    audit(bob, "waiting-empty")

    refunds, at = [], Occurrence(conversation_id="c", turn_id="t", call_id="1")
    call = ToolCall("refund", {"account": 2**53 + 1, "items": [{"sku": "A", "n": 1}, {"sku": "B"}]})
    rule = Rule(policy=Policy(entries, 2), context=CONTEXT, timeout=4 * 3600)
    gate = Gate(world.worker, approve={"refund": rule})

    def run():
        return gate.run(at, call, lambda **args: refunds.append(args), wait=0).status

    assert run() == "pending"
    bob.get_by_role("link", name="refund").click()  # It has appeared without a reload.
    sees(bob, "9007199254740993")

    press(ann, "Sign out")
    sees(ann, "Sign in with a passkey")
    office.open(ann, at)
    audit(ann, "sign-in")
    press(ann, "Sign in with a passkey")
    sees(ann, "0 of 2 approvals")
    ann.devtools.send("WebAuthn.setUserVerified", ann.device | {"isUserVerified": False})
    press(ann, "Approve with passkey")
    sees(ann, "The passkey was not used")
    ann.devtools.send("WebAuthn.setUserVerified", ann.device | {"isUserVerified": True})
    press(ann, "Approve with passkey")
    sees(ann, "Your vote is counted")
    audit(ann, "voted")
    assert (run(), refunds) == ("pending", [])

    sees(bob, "1 of 2 approvals")
    audit(bob, "vote")
    press(bob, "Approve with passkey")
    for page in bob, ann:
        sees(page, "Approved by Ann Lee and Bob Okafor")
        expect(page.get_by_role("button")).to_have_count(0)
    audit(ann, "quorum")
    assert (run(), run(), refunds) == ("done", "done", [call.args])
    sees(ann, "The agent has taken this approval")

    ann.goto(office.url)
    world.people.remove("ann")
    sees(ann, "You are signed out")


def test_every_kind_of_reply_reaches_the_worker(world, office):
    ann = office.enrol("ann", "Ann Lee")
    options = [("Europe", "The quietest region now."), ("America", "")]
    where = Question("Deploy where?", options, header="Rollout", allow_text=True, default=0)
    single, other = world.ask(where, timeout=600, context=CONTEXT), world.ask(where)
    several = world.ask(Question("Which checks?", ["Checkout", "Search", "Mail"], multiple=True))
    free, declined = world.ask(Question("Why?\n\nSay it all.")), world.ask(Question("Name?"))
    mail = {
        "to": "maria@example.com",
        "body": "\nDear Maria,\nSorry.\n",
        "raw": "a\r\nb",
        "n": 2**63,
    }
    schema = {"properties": {"n": {"type": "integer"}, "cc": {"type": "string"}}}
    edited = world.request(ToolCall("send", mail), allow_edits=True, edit_schema=schema)
    denied, aborted = world.request(context=CONTEXT, timeout=86400), world.request()
    world.clock.now += 120
    ann.goto(office.url)
    expect(ann.locator(".cards li")).to_have_count(8)
    audit(ann, "waiting")

    office.open(ann, single)  # This one is answered by keyboard alone.
    audit(ann, "question")
    ann.keyboard.press("Tab")
    ann.keyboard.press("Enter")
    for key in "Tab", "Tab", "Tab", "ArrowDown", "Tab", "Tab", "Enter":
        ann.keyboard.press(key)
    sees(ann, "Answered by you")
    expect(ann.locator("#outcome")).to_be_focused()
    audit(ann, "answered")

    for at, ticks, text, button in [
        (other, [], "Asia", "Send answer"),
        (several, ["Checkout", "Mail"], None, "Send answer"),
        (free, [], "One\nTwo", "Send answer"),
        (declined, [], None, "Decline to answer"),
        (denied, [], "Wrong order.", "Deny"),
        (aborted, [], None, "Abort the turn"),
    ]:
        office.open(ann, at)
        for label in ticks:
            ann.get_by_label(label).check()
        if text:
            ann.get_by_role("textbox").fill(text)
        if at in (several, free, denied):
            audit(ann, f"reply-{at.conversation_id}")
        if at == aborted:
            press(ann, "Abort")
            audit(ann, "abort")
        press(ann, button)
        sees(ann, "by you")
    answers = [
        world.worker.get_answer(at).answer for at in (single, other, several, free, declined)
    ]
    assert [(each.state, each.labels, each.text) for each in answers] == [
        ("answered", ("America",), None),
        ("answered", (), "Asia"),
        ("answered", ("Checkout", "Mail"), None),
        ("answered", (), "One\nTwo"),
        ("declined", (), None),
    ]
    assert [world.worker.get_approval(at).status for at in (denied, aborted)] == ["deny", "abort"]

    office.open(ann, edited)
    press(ann, "Edit first")
    ann.get_by_role("textbox", name="n a whole number").fill("1.5")
    press(ann, "Review changes")
    sees(ann, "Write a whole number")
    audit(ann, "edit")
    ann.get_by_role("textbox", name="n a whole number").fill(str(2**63 + 1))
    ann.get_by_role("textbox", name="cc text").fill("ops@example.com")
    body = ann.get_by_role("textbox", name="body text")
    body.fill(body.input_value().replace("Sorry.", "We are sorry."))
    ann.reload()  # The draft outlives this.
    press(ann, "Review changes")
    expect(ann.locator("#review .path")).to_have_text(["body", "n", "cc"])
    audit(ann, "review")
    assert world.plane.approvals.get(edited).is_open
    press(ann, "Approve with changes")
    sees(ann, "Approved with changes by you")
    audit(ann, "edited")
    changes = {"n": 2**63 + 1, "cc": "ops@example.com", "body": "\nDear Maria,\nWe are sorry.\n"}
    assert world.plane.approvals.get(edited).approved_call.args == mail | changes
    ann.get_by_role("link", name="History").click()
    expect(ann.locator(".cards li")).to_have_count(8)
    audit(ann, "history")


def test_what_was_typed_stays_whatever_goes_wrong(world, office):
    ann = office.enrol("ann")
    reason = ann.get_by_role("textbox", name="Reason")

    def begin(**options):
        at = world.request(**options)
        office.open(ann, at)
        reason.fill("I rang the customer.")
        return at

    at = begin()
    world.stop_server()
    press(ann, "Deny")
    expect(ann.get_by_role("alert")).to_contain_text("The server is out of reach")
    audit(ann, "outage")
    ann.reload()
    sees(ann, "The server is out of reach")
    audit(ann, "outage-page")
    world.start_server()
    expect(reason).to_have_value("I rang the customer.")
    ann.context.set_offline(True)
    press(ann, "Deny")
    expect(ann.get_by_role("alert")).to_contain_text("The inbox is out of reach")
    ann.context.set_offline(False)
    ann.context.clear_cookies()
    expect(ann.get_by_role("alert")).to_contain_text("You are signed out")
    ann.get_by_role("link", name="Sign in again").click()
    press(ann, "Sign in with a passkey")
    press(ann, "Deny")
    expect(ann.locator("#outcome")).to_contain_text("I rang the customer.")

    ann.route("**/revision", lambda route: None)  # So that the click comes before the news.
    at = begin()
    world.decide_elsewhere(at, Decision.approve(), Responder("slack", "T1", "U1", "Bob"))
    press(ann, "Deny")
    sees(ann, "Your denial was not recorded")
    sees(ann, "Approved by Bob on slack")
    expect(ann.locator("#unsent")).to_contain_text("I rang the customer.")
    audit(ann, "too-late")
    ann.unroute_all(behavior="ignoreErrors")

    begin(timeout=60)
    world.clock.now += 61
    world.plane.expire()
    sees(ann, "Nobody decided in time")
    ann.reload()
    expect(ann.locator("#unsent")).to_contain_text("I rang the customer.")
    expect(ann.get_by_role("button")).to_have_count(0)
    audit(ann, "timed-out")

    office.open(ann, world.request(responders=[who("bob")]))
    sees(ann, "This request is not available to you")
    audit(ann, "not-available")


def test_markup_in_every_text_field_stays_text(world, office):
    def stays_text(times):
        assert page.locator("body").inner_text().count(MARKUP) >= times
        assert page.locator("img").count() == page.locator("script").count() == 1

    page = office.enrol(MARKUP, MARKUP)
    stays_text(3)
    context = RequestContext(MARKUP, MARKUP, MARKUP, f"https://example.com/{MARKUP}")
    at = Occurrence(conversation_id=MARKUP, turn_id=MARKUP, call_id=MARKUP)
    args = {
        MARKUP: MARKUP,
        "lines": f"{MARKUP}\n{MARKUP}",
        "odd": [{"a\u200b": "b\u202ec"}, "שלום 12"],
    }
    schema = {"properties": {"lines": {"not": {"const": MARKUP}}, f"{MARKUP}2": {}}}
    options = {"context": context, "allow_edits": True, "edit_schema": schema}
    world.worker.request_approval(at, ToolCall(MARKUP, args), **options)
    question = Question(MARKUP, [(MARKUP, MARKUP)], header=MARKUP, multiple=True, allow_text=True)
    asked = world.ask(question, context=context)
    voted = world.request(policy=world.policy(MARKUP, threshold=1))
    large = world.request(ToolCall("write", {"rows": ["x" * 300] * 3 + ["y" * 600_000], "z": 1}))

    page.goto(office.url)
    expect(page.locator(".cards li")).to_have_count(4)
    stays_text(5)
    audit(page, "markup-list")
    office.open(page, at)
    page.get_by_text("Identifiers").click()
    stays_text(12)
    audit(page, "markup")
    press(page, "Edit first")
    expect(page.locator("#field-1")).to_have_value(MARKUP)
    page.locator("#field-2").fill(MARKUP)
    press(page, "Review changes")
    expect(page.get_by_role("alert")).to_contain_text("<img src=x")
    page.locator("#field-2").fill(f"{MARKUP}\n{MARKUP}!")
    page.locator("#reason").fill(MARKUP)
    press(page, "Review changes")
    expect(page.locator("#review")).to_contain_text(f"{MARKUP}!")
    press(page, "Approve with changes")
    sees(page, "Approved with changes")
    stays_text(13)

    office.open(page, asked)
    page.get_by_role("checkbox").check()
    page.get_by_role("textbox").fill(MARKUP)
    press(page, "Send answer")
    sees(page, "Answered by you")
    stays_text(10)
    assert world.worker.get_answer(asked).answer.text == MARKUP
    office.open(page, voted)
    stays_text(2)
    page.goto(f"{office.url}/history")
    stays_text(5)

    office.open(page, large)
    sees(page, "more characters not shown")
    audit(page, "large")
    page.get_by_role("link", name="Read all of it").click()
    assert page.locator("body").inner_text().count("y") == 600_000
