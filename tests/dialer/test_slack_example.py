"""The Slack example on the real slack_bolt, against a local stand-in for Slack's API and socket."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time
from urllib.parse import parse_qsl

import pytest

from answerseal import Decision, Question, Responder, ToolCall
from answerseal.dialer import RequestContext
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey
from tests.service.helpers import IDS, decide, place
from tests.support import ROOT
from tests.support.servers import hosted, until

pytestmark = pytest.mark.slow


def texts_in(blocks):
    """Every text object of some blocks. Raises `ValueError` where Slack's limits are passed."""
    for block in blocks:
        elements = block.get("elements", [])
        if len(elements) > 25 or len({e.get("action_id") for e in elements}) < len(elements):
            raise ValueError("invalid_blocks")
        for holder, limit in [(block, 3000), *((each, 75) for each in elements)]:
            text = holder if holder["type"] == "plain_text" else holder.get("text")
            if text and not 0 < len(text["text"]) <= (3000 if text is holder else limit):
                raise ValueError("invalid_blocks")
            if text:
                yield text


class Slack:
    def __init__(self):
        self.cards, self.notices, self.events, self.refused = [], [], [], []

    async def __call__(self, scope, receive, send):
        if scope["type"] == "websocket":
            return await self.socket(receive, send)
        body, more = b"", True
        while more:
            part = await receive()
            body, more = body + part.get("body", b""), part.get("more_body")
        sent = json.loads(body) if body.startswith(b"{") else dict(parse_qsl(body.decode()))
        try:
            reply = {"ok": True, **self.handle(scope["path"].rpartition("/")[2], sent)}
        except ValueError as error:
            self.refused.append(reply := {"ok": False, "error": str(error)})
        headers = [(b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": json.dumps(reply).encode()})

    async def socket(self, receive, send):
        await receive()
        await send({"type": "websocket.accept"})
        while True:
            with contextlib.suppress(TimeoutError):
                if (await asyncio.wait_for(receive(), 0.05))["type"] == "websocket.disconnect":
                    return
            while self.events:
                await send({"type": "websocket.send", "text": json.dumps(self.events.pop(0))})

    def handle(self, method, sent):
        list(texts_in(sent.get("blocks", [])))
        match method:
            case "auth.test":
                return {"team_id": "T01", "user_id": "U0", "bot_id": "B0"}
            case "apps.connections.open":
                return {"url": self.url.replace("http", "ws") + "/link"}
            case "chat.postMessage":
                if sent["channel"] == "U404":
                    return {"ok": False, "error": "channel_not_found"}
                self.cards.append(sent)
                return {
                    "ts": str(len(self.cards) - 1),
                    "channel": sent["channel"].replace("U", "D"),
                }
            case "chat.update":
                self.cards[int(sent["ts"])] = sent
            case "chat.postEphemeral":
                self.notices.append(sent["text"])
        return {}

    def text(self, card):
        until(lambda: len(self.cards) > card, 90)
        return "\n".join(text["text"] for text in texts_in(self.cards[card]["blocks"]))

    def buttons(self, card):
        self.text(card)
        rows = [block for block in self.cards[card]["blocks"] if block["type"] == "actions"]
        return {button["text"]["text"]: button for row in rows for button in row["elements"]}

    def press(self, button, user="U1", team="T01"):
        payload = {
            "type": "block_actions",
            "team": {"id": "T01"},
            "user": {"id": user, "team_id": team, "username": user.lower()},
            "channel": {"id": "C1"},
            "actions": [button],
        }
        self.events.append({"type": "interactive", "envelope_id": "1", "payload": payload})
        until(lambda: self.notices, 90)
        return self.notices.pop()


@pytest.fixture
def slack(site, clock, tmp_path):
    clock.now = int(time.time())
    slack, key = Slack(), EdgeKey.generate()
    key.save(tmp_path / "edge.json")
    slack.edge = key.public_key()
    bearer = site.edges.add("slack", public_key=slack.edge, provider="slack", scope="T01")

    @contextlib.contextmanager
    def running():
        environment = os.environ | {
            "ANSWERSEAL_SERVER": site.url,
            "ANSWERSEAL_BEARER": bearer,
            "SLACK_API": f"{slack.url}/api/",
            "SLACK_BOT_TOKEN": "xoxb-dummy",
            "SLACK_APP_TOKEN": "xapp-dummy",
            "SLACK_CHANNEL": "C1",
        }
        for name in [name for name in environment if name.lower().endswith("_proxy")]:
            del environment[name]
        program = [sys.executable, ROOT / "examples/slack_edge.py"]
        with (
            (tmp_path / "output").open("w") as output,
            subprocess.Popen(program, cwd=tmp_path, env=environment, stdout=output) as process,
        ):
            try:
                yield
            finally:
                process.kill()

    with hosted(slack, ws="auto", interface="asgi3") as slack.url:
        slack.running = running
        yield slack
    assert slack.refused == []


def test_buttons_hold_no_token_and_outlive_a_restart_and_cards_show_the_end(site, slack, at, call):
    site.worker.request_approval(at, call, context=RequestContext("<!channel> *now*"))
    site.worker.request_approval(place("elsewhere"), ToolCall("wipe", {"to": "\u202ex"}))
    with slack.running():
        assert "&lt;!channel&gt; *now*" in slack.text(0)
        assert slack.cards[0]["blocks"][0]["expand"] is True
        assert "\\u202ex" in slack.text(1)
        approve, token = slack.buttons(0)["Approve"], site.plane.approvals.get(at).token
        site.worker.request_approval(place("big"), ToolCall("write", {"text": "x" * 4000}))
        assert slack.buttons(2) == {}
        decide(site.plane, place("big"))
        until(lambda: "Settled" in slack.text(2))
    assert {text["type"] for text in texts_in(slack.cards[0]["blocks"])} == {"plain_text"}
    assert token not in json.dumps(slack.cards)
    assert "now" not in slack.cards[0]["text"]

    decide(site.plane, place("elsewhere"), Decision.deny())
    with slack.running():
        until(lambda: "Settled: deny" in slack.text(1), 90)
        assert slack.press(approve, team="T99") == "Refused: wrong_provider"
        assert slack.press(approve) == "Recorded."
        until(lambda: "Settled: approve (u1)" in slack.text(0))
        assert slack.press(approve) == "Already decided."
    assert (len(slack.cards), slack.buttons(0)) == (3, {})
    assert site.worker.claim(at, call).responder.external_id == "U1"


def test_people_answer_and_vote_and_a_button_serves_only_its_own_card(site, slack, at, call):
    people = [
        Approver(n, vouched=[(slack.edge, Responder("slack", "T01", n))]) for n in ("U1", "U2")
    ]
    policy = Policy(people, threshold=2)
    site.worker.request_approval(at, call, policy=policy)
    with slack.running():
        approve = slack.buttons(1)["Approve"]
        assert {card["channel"] for card in slack.cards} == {"U1", "U2"}
        other = approve | {"value": f"{at.id}:{'0' * 64}"}
        assert slack.press(other) == "That is not the request on this card."
        assert slack.press(approve, user="U9") == "Refused: wrong_approver"
        assert "counts" in slack.press(approve)
        until(lambda: "Voted: U1. 1 more" in slack.text(0))
        assert slack.press(approve, user="U2") == "Recorded."
        until(lambda: "Settled: approve (U1, U2)" in slack.text(0))

        [asked] = site.worker.ask([Question("Which?", [f"o{n}" for n in range(100)])], **IDS)
        assert slack.press(slack.buttons(2)["100. o99"]) == "Recorded."
    assert site.worker.claim(at, call, policy=policy)
    assert site.worker.get_answer(asked.occurrence).answer.labels == ("o99",)


def test_a_request_that_names_people_reaches_only_them_and_a_refusal_is_printed(
    site, slack, tmp_path, at, call
):
    named = [Responder("slack", "T01", each) for each in ("U404", "U1", "C1")]
    site.worker.request_approval(at, call, responders=[*named, Responder("slack", "T99", "U2")])
    with slack.running():
        assert slack.buttons(0)
        until(lambda: "U404: channel_not_found" in (tmp_path / "output").read_text())
    assert [card["channel"] for card in slack.cards] == ["U1"]


def test_the_stand_in_refuses_what_slack_would():
    with pytest.raises(ValueError, match="invalid_blocks"):
        list(texts_in([{"type": "section", "text": {"type": "plain_text", "text": "x" * 3001}}]))
