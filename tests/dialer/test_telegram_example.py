"""The Telegram example, against a local stand-in for the Bot API."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from urllib.parse import parse_qsl

import pytest

from answerseal import Question, Responder, ToolCall
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey, Signer
from tests.service.helpers import IDS, place
from tests.support import ROOT
from tests.support.servers import hosted, until

CHAT = {"id": -100, "type": "group"}
USER = {"id": 42, "is_bot": False, "first_name": "Alice"}


def privately(user_id):
    return {"chat": {"id": user_id, "type": "private"}, "user": USER | {"id": user_id}}


class Fault(Exception):
    """A status, and further members of the reply."""


class BotApi:
    def __init__(self):
        self.messages, self.updates, self.toasts, self.refused = [], [], {}, []
        self.attempts, self.faults, self.texts, self.chats = [], [], {}, []

    async def __call__(self, scope, receive, send):
        body, more = b"", True
        while more:
            part = await receive()
            body, more = body + part.get("body", b""), part.get("more_body")
        try:
            status, reply = (
                200,
                {
                    "ok": True,
                    "result": await self.handle(scope["path"], dict(parse_qsl(body.decode()))),
                },
            )
        except Fault as fault:
            status, parameters = fault.args
            reply = {"ok": False, "error_code": status, "description": "No", **parameters}
        except ValueError as error:
            self.refused.append(str(error))
            status, reply = (
                400,
                {"ok": False, "error_code": 400, "description": f"Bad Request: {error}"},
            )
        await send({"type": "http.response.start", "status": status, "headers": []})
        await send({"type": "http.response.body", "body": json.dumps(reply).encode()})

    async def handle(self, path, form):
        match path.rpartition("/")[2]:
            case "getMe":
                return {"id": 1, "is_bot": True, "first_name": "seal", "username": "seal_bot"}
            case "getUpdates":
                await asyncio.sleep(0.05)
                return self.updates[int(form.get("offset", 0)) :]
            case "answerCallbackQuery":
                self.toasts[form["callback_query_id"]] = form["text"]
            case "sendMessage":
                self.attempts.append((time.monotonic(), form))
                if self.faults:
                    raise self.faults.pop(0)
                if len(form.get("reply_markup", "").encode()) > 10_000:
                    raise ValueError("reply markup is too long")
                rows = json.loads(form.get("reply_markup", "{}")).get("inline_keyboard", [])
                buttons = {
                    button["text"]: button["callback_data"] for row in rows for button in row
                }
                if any(not 1 <= len(data.encode()) <= 64 for data in buttons.values()):
                    raise ValueError("BUTTON_DATA_INVALID")
                if len(form["text"]) > 4096:
                    raise ValueError("message is too long")
                text = re.sub("[\u030a\u0333\u033f]", "", form["text"])
                self.texts |= dict.fromkeys(buttons.values(), text)
                self.chats.append(int(form["chat_id"]))
                self.messages.append((text, buttons))
                chat = CHAT | {"id": self.chats[-1]}
                return {"message_id": len(self.messages), "date": 1, "chat": chat}
        return True

    def next_message(self):
        until(lambda: self.messages, 60)
        return self.messages.pop(0)

    def press(self, data, chat=CHAT, user=USER, under=None):
        """`under` is a button of the message that the press comes from."""
        text = self.texts.get(under or data, "")
        name, message = (
            str(len(self.updates)),
            {"message_id": 1, "date": 1, "chat": chat, "text": text},
        )
        query = {"id": name, "from": user, "chat_instance": "1", "message": message, "data": data}
        self.updates.append({"update_id": len(self.updates), "callback_query": query})
        return until(lambda: self.toasts.get(name))


@pytest.fixture
def telegram(site, clock, tmp_path):
    clock.now = int(time.time())
    api, key = BotApi(), EdgeKey.generate()
    key.save(tmp_path / "edge.json")
    api.edge = key.public_key()
    with hosted(api) as url:
        environment = os.environ | {
            "ANSWERSEAL_SERVER": site.url,
            "ANSWERSEAL_BEARER": site.edges.add(
                "tg", public_key=key.public_key(), provider="telegram"
            ),
            "TELEGRAM_API": url,
            "TELEGRAM_TOKEN": "1:dummy",
            "TELEGRAM_CHAT_ID": str(CHAT["id"]),
        }
        program = [sys.executable, ROOT / "examples/telegram_edge.py"]
        api.output = tmp_path / "output"
        with (
            api.output.open("w") as output,
            subprocess.Popen(program, cwd=tmp_path, env=environment, stdout=output) as process,
        ):
            yield api
            process.kill()


def test_buttons_answer_and_approve_within_telegrams_limits(site, telegram, at):
    [asked] = site.worker.ask([Question("Which?", [f"ö{n}" * 40 for n in range(20)])], **IDS)
    buttons = list(telegram.next_message()[1].values())
    assert telegram.press(buttons[19]) == "Recorded."
    assert telegram.press(buttons[0]) == "Already decided."
    assert site.worker.get_answer(asked.occurrence).answer.indices == (19,)

    call = ToolCall("refund", {"to": "\u202eecila"})
    site.worker.request_approval(at, call)
    text, buttons = telegram.next_message()
    assert "\\u202eecila" in text
    assert (
        telegram.press(buttons["Approve"], chat={"id": 7, "type": "private"})
        == "This chat cannot reply."
    )
    assert telegram.press(buttons["Approve"][:40] + "0" * 16 + ":yes") == "Refused: bad_signature"
    assert telegram.press(buttons["Approve"]) == "Recorded."
    assert site.worker.claim(at, call).responder.external_id == "42"

    site.worker.request_approval(place("big"), ToolCall("write", {"text": "x" * 5000}))
    assert telegram.next_message()[1] == {}
    assert telegram.refused == []


def test_two_people_vote_and_a_stranger_or_a_swapped_call_gets_no_vote(
    site, telegram, signer, at, call
):
    people = [
        Approver(f"p{n}", vouched=[(telegram.edge, Responder("telegram", "", str(n)))])
        for n in (42, 43)
    ]
    policy = Policy(people, threshold=2)
    site.worker.request_approval(at, call, policy=policy)
    text, buttons = telegram.next_message()
    assert "2 more must approve" in text
    telegram.next_message()
    assert telegram.chats == [42, 43]
    assert telegram.press(buttons["Approve"], **privately(7)) == "This chat cannot reply."
    assert "counts" in telegram.press(buttons["Approve"], **privately(42))
    assert "Voted: p42. 1 more" in telegram.next_message()[0]
    assert telegram.press(buttons["Approve"], **privately(43)) == "Recorded."
    assert site.worker.claim(at, call, policy=policy)

    # The server resolves this message's button to a call that the message does not show.
    large = ToolCall("refund", {"amount": 10**6})
    site.worker.request_approval(place("large"), large, policy=policy)
    swapped = f"{signer.mint_compact_token(place('large'), large)}:yes"
    assert "not the call" in telegram.press(swapped, under=buttons["Approve"], **privately(42))
    assert site.plane.approvals.get(place("large")).voted == ()


def test_an_expired_button_brings_a_fresh_one(site, telegram, keyring, clock, at, call):
    site.worker.request_approval(at, call)
    telegram.next_message()
    old = Signer(keyring, clock=lambda: clock.now - 3600).mint_compact_token(at, call)
    assert "expired" in telegram.press(f"{old}:no")
    assert telegram.press(telegram.next_message()[1]["Deny"]) == "Recorded."
    assert site.worker.get_approval(at).status == "deny"


def test_a_request_that_names_people_reaches_only_them(site, telegram, at, call):
    site.worker.request_approval(place("web"), call, responders=[Responder("web", "", "42")])
    site.worker.request_approval(at, call, responders=[Responder("telegram", "", "42")])
    buttons = telegram.next_message()[1]
    assert telegram.press(buttons["Approve"]) == "This chat cannot reply."
    assert telegram.press(buttons["Approve"], **privately(42)) == "Recorded."
    assert telegram.chats == [42]


def test_marks_that_telegram_strips_are_escaped(site, telegram, at):
    site.worker.request_approval(at, ToolCall("pay", {"to": "a\u030ab\u0333c\u033f"}))
    text, buttons = telegram.next_message()
    assert r"a\u030ab\u0333c\u033f" in text
    assert telegram.press(buttons["Approve"]) == "Recorded."


def test_a_slow_repost_holds_up_no_press(site, telegram, keyring, clock, at, call):
    site.worker.request_approval(at, call)
    buttons = telegram.next_message()[1]
    telegram.faults += [Fault(429, {"parameters": {"retry_after": 600}})]
    old = Signer(keyring, clock=lambda: clock.now - 3600).mint_compact_token(at, call)
    assert "expired" in telegram.press(f"{old}:no")
    until(lambda: not telegram.faults)
    assert "expired" in telegram.press(f"{old}:no")
    assert telegram.press(buttons["Deny"]) == "Recorded."
    assert telegram.messages == []


def test_a_migrated_chat_gets_the_card_and_its_new_id_is_printed(site, telegram, at, call):
    telegram.faults += [Fault(400, {"parameters": {"migrate_to_chat_id": -1009}})]
    site.worker.request_approval(at, call)
    buttons = telegram.next_message()[1]
    assert "TELEGRAM_CHAT_ID=-1009" in telegram.output.read_text()
    assert telegram.press(buttons["Deny"], chat=CHAT | {"id": -1009}) == "Recorded."


def test_a_url_in_the_arguments_gets_no_link_preview(site, telegram, at):
    site.worker.request_approval(at, ToolCall("fetch", {"url": "https://example.invalid/x"}))
    assert "https://example.invalid/x" in telegram.next_message()[0]
    [(_, form)] = telegram.attempts
    assert json.loads(form["link_preview_options"]) == {"is_disabled": True}


def test_a_message_refused_for_good_blocks_no_later_prompt(site, telegram, call):
    telegram.faults += [Fault(400, {})]
    site.worker.request_approval(place("refused"), call)
    assert "answerseal inbox" in telegram.next_message()[0]
    telegram.faults += [Fault(403, {}), Fault(403, {})]
    site.worker.request_approval(place("forbidden"), call)
    until(lambda: not telegram.faults)
    site.worker.request_approval(place("later"), ToolCall("later", {}))
    assert "later" in telegram.next_message()[0]


@pytest.mark.slow
def test_retry_after_is_waited_out(site, telegram, at, call):
    telegram.faults += [Fault(429, {"parameters": {"retry_after": 6}})]
    site.worker.request_approval(at, call)
    assert "refund" in telegram.next_message()[0]
    (refused, _), (sent, _) = telegram.attempts
    assert sent - refused >= 6


def test_100_options_are_spread_over_keyboards_that_telegram_takes(site, telegram):
    options = [f"{n:02}" + "界" * 30 for n in range(100)]
    [asked] = site.worker.ask([Question("Which?", options)], **IDS)
    buttons = {}
    while "Decline" not in buttons:
        more = telegram.next_message()[1]
        assert more
        buttons |= more
    assert (len(buttons), telegram.refused) == (101, [])
    assert telegram.press(list(buttons.values())[99]) == "Recorded."
    assert site.worker.get_answer(asked.occurrence).answer.indices == (99,)


def test_the_stand_in_refuses_what_telegram_would(signer, at, call):
    markup = {
        "inline_keyboard": [
            [{"text": "x", "callback_data": signer.mint_approval_token(at, call)[:65]}]
        ]
    }
    with pytest.raises(ValueError, match="BUTTON_DATA_INVALID"):
        asyncio.run(
            BotApi().handle("/bot1/sendMessage", {"text": "x", "reply_markup": json.dumps(markup)})
        )
