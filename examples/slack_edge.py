"""A Slack edge: posts a card for each question and approval to one channel, and keeps it current.

Make a Slack app with Socket Mode, interactivity and the scope `chat:write`, and invite it to the
channel. Then, with your workspace's id for T01:

    pip install ".[dialer]" slack_bolt
    answerseal keygen --edge edge.json
    answerseal keys publish --edge edge.json --out edge.pub.json
    export ANSWERSEAL_BEARER=$(answerseal edges add slack --edge-key edge.pub.json \
        --provider slack --scope T01)
    SLACK_BOT_TOKEN=... SLACK_APP_TOKEN=... SLACK_CHANNEL=... python examples/slack_edge.py

A button holds its request's id and no token, so it still works the next morning. Any member of the
channel may reply. A request that names its responders, or has a policy, goes to each of those
people in a direct message instead. On a call that has a policy, a button is a vote. Buttons give
one option; text, several options and edits need another edge.
"""

import hashlib
import html
import json
import os
import re
import sqlite3
import threading
import time

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from answerseal import Answer, AnswersealError, Decision, Responder, Verifier, printable
from answerseal.dialer import ApprovalDialer, ApprovalPrompt, QuestionDialer, QuestionPrompt
from answerseal.remote import RemoteKeySet
from answerseal.signing import EdgeKey, EdgeSigner

Prompt = QuestionPrompt | ApprovalPrompt

DECISIONS = {"yes": Decision.approve(), "no": Decision.deny(), "stop": Decision.abort()}
ANSWERS = {str(n): Answer.select(n) for n in range(100)} | {"none": Answer.decline()}
RESULTS = {"recorded": "Recorded.", "counted": "Your vote counts. More are needed."}
SECTION_CHARACTERS = 3000  # Slack's limit
BUTTONS_A_ROW = 25  # Slack's limit


def escaped(text: str) -> str:
    """Slack reads these three as its own, and shows their entities as the characters."""
    return html.escape(text, quote=False)


def plain(text: str) -> dict:
    """Slack reads no markup, mention or link in plain text."""
    return {"type": "plain_text", "text": escaped(text), "emoji": False}


def section(text: str) -> dict:
    """Without `expand`, Slack may fold a long text behind "see more"."""
    return {"type": "section", "text": plain(text), "expand": True}


def short(label: str) -> str:
    """A button holds 75 characters, and an escape takes up to five."""
    return label[:30] if len(escaped(label[:30])) <= 70 else label[:14]


def fingerprint(prompt: Prompt) -> str:
    """It ties a button to what its card shows, whatever the server says later."""
    subject = prompt.call if isinstance(prompt, ApprovalPrompt) else prompt.question
    return hashlib.sha256(subject.to_json().encode()).hexdigest()


def content(prompt: Prompt) -> tuple[str, dict[str, str]]:
    """What is asked, and each button's choice and label."""
    if isinstance(prompt, ApprovalPrompt):
        arguments = json.dumps(prompt.call.args, indent=2, ensure_ascii=False)
        text = f"Run {json.dumps(prompt.call.name)}?\n{arguments}"
        buttons = {"yes": "Approve", "no": "Deny", "stop": "Deny and stop"}
    else:
        options = list(enumerate(prompt.question.options))
        listed = [printable(f"{n + 1}. {each.label} {each.description}") for n, each in options]
        text = "\n".join([prompt.question.header, prompt.question.prompt, *listed]).strip()
        buttons = {str(n): f"{n + 1}. {short(printable(each.label))}" for n, each in options}
        buttons["none"] = "Decline"
    text = printable(text, multiline=True)
    # Nobody should decide on what they saw only a part of.
    if len(escaped(text).encode("utf-16-le")) > 2 * SECTION_CHARACTERS:
        return "A request is too long to show here. Use `answerseal inbox`.", {}
    return text, buttons


class Edge:
    def __init__(self, slack: WebClient) -> None:
        server = os.environ.get("ANSWERSEAL_SERVER", "http://127.0.0.1:8420")
        self.verifier = Verifier(RemoteKeySet(f"{server}/.well-known/jwks.json"))
        options = {"bearer": os.environ["ANSWERSEAL_BEARER"], "verifier": self.verifier}
        self.dialers = {
            "question": QuestionDialer(server, **options),
            "approval": ApprovalDialer(server, **options),
        }
        key = EdgeKey.load("edge.json")
        self.signer, self.key = EdgeSigner(key), key.public_key()
        self.slack, self.channel = slack, os.environ["SLACK_CHANNEL"]
        self.team = slack.auth_test()["team_id"]

    def places(self, prompt: Prompt) -> set[str]:
        """Only those who may decide see a request. To post to a person's id is to write to them."""
        people = prompt.responders
        if isinstance(prompt, ApprovalPrompt) and prompt.policy is not None:
            vouched = (pair for approver in prompt.policy.approvers for pair in approver.vouched)
            people = [who for key, who in vouched if key == self.key]
        if people is None:
            return {self.channel}
        ids = (
            who.external_id for who in people if (who.provider, who.scope) == ("slack", self.team)
        )
        return {each for each in ids if re.fullmatch("[UW][A-Z0-9]+", each)}

    def card(self, prompt: Prompt) -> list[dict]:
        text, buttons = content(prompt)
        blocks = [section(text)]
        if prompt.context and prompt.context.summary:
            said = f"The agent says, unchecked: {printable(prompt.context.summary)[:500]}"
            blocks.append({"type": "context", "elements": [plain(said)]})
        if status := self.status(prompt):
            blocks.append(section(printable(status)[:500]))
        value = f"{prompt.occurrence.id}:{fingerprint(prompt)}"
        row = [
            {"type": "button", "text": plain(label), "action_id": f"seal:{choice}", "value": value}
            for choice, label in buttons.items()
            if prompt.is_open
        ]
        for start in range(0, len(row), BUTTONS_A_ROW):
            blocks.append({"type": "actions", "elements": row[start : start + BUTTONS_A_ROW]})
        return blocks

    def status(self, prompt: Prompt) -> str:
        """Who has voted, or how the request ended by its signed record."""
        at, record = prompt.occurrence, prompt.record
        if isinstance(prompt, QuestionPrompt):
            if record is None:
                return ""
            answer = self.verifier.verify_answer(record, at, prompt.question)
            who, result = answer.responder, f"{answer.state} {', '.join(answer.labels)}".strip()
        elif record is None:
            voted = ", ".join(prompt.voted) or "nobody yet"
            return f"Voted: {voted}. {prompt.votes_needed} more must approve." * bool(prompt.policy)
        else:
            decision = self.verifier.audit_decision(record, at, prompt.call)
            who, result = decision.responder, decision.verdict + ", with edits" * decision.edited
        names = [who.display_name or who.external_id] if who else getattr(prompt, "voted", ())
        return f"Settled: {result}" + f" ({', '.join(names)})" * bool(names)

    def follow(self, kind: str) -> None:
        """The file remembers each open request's messages, so a restart posts nothing twice."""
        dialer = self.dialers[kind]
        cards = sqlite3.connect(f"slack-{kind}s.db", isolation_level=None)
        cards.execute("CREATE TABLE IF NOT EXISTS posts (id, place, channel, ts)")
        for (request_id,) in cards.execute("SELECT DISTINCT id FROM posts").fetchall():
            if (prompt := dialer.get(request_id)) and not prompt.is_open:
                self.show(prompt, cards)  # It was settled while this edge was away.
        for prompt in dialer.watch(conversation_id=None):
            self.show(prompt, cards)

    def show(self, prompt: Prompt, cards: sqlite3.Connection) -> None:
        request_id = prompt.occurrence.id
        rows = cards.execute("SELECT place, channel, ts FROM posts WHERE id = ?", (request_id,))
        posted = {place: {"channel": channel, "ts": ts} for place, channel, ts in rows}
        # Slack reads markup in `text`, so that holds nothing of the request.
        message, places = (
            {"text": "An agent asks.", "blocks": self.card(prompt)},
            self.places(prompt),
        )
        for place, where in posted.items():
            moved = {} if place in places else {"blocks": [section("Others will decide this.")]}
            self.call(self.slack.chat_update, **where, **message | moved)
        for place in places - posted.keys() if prompt.is_open else ():
            quiet = {"unfurl_links": False, "unfurl_media": False}
            if sent := self.call(self.slack.chat_postMessage, channel=place, **quiet, **message):
                row = request_id, place, sent["channel"], sent["ts"]
                cards.execute("INSERT INTO posts VALUES (?, ?, ?, ?)", row)
        if not prompt.is_open:
            cards.execute("DELETE FROM posts WHERE id = ?", (request_id,))

    def call(self, method, **arguments) -> dict | None:
        """Tries for as long as the trouble may pass. Gives None if Slack refuses for good."""
        while True:
            try:
                return method(**arguments).data
            except (SlackApiError, OSError) as error:
                is_answer = isinstance(error, SlackApiError)
                cause = error.response.get("error") if is_answer else type(error).__name__
                print(f"Slack did not take a card for {arguments['channel']}: {cause}", flush=True)
                if is_answer and error.response.status_code < 429:
                    return None
                time.sleep(5)

    def pressed(self, ack, body: dict, action: dict) -> None:
        ack()
        channel = body["channel"]["id"]
        if channel != self.channel and not channel.startswith("D"):  # a direct message
            return
        try:
            result = self.submit(body["user"], action)
        except AnswersealError as error:
            result = f"Refused: {getattr(error, 'code', 'bad button')}"
        self.slack.chat_postEphemeral(channel=channel, user=body["user"]["id"], text=result)

    def submit(self, user: dict, action: dict) -> str:
        choice = action["action_id"].removeprefix("seal:")
        request_id, _, shown = action["value"].partition(":")
        dialer = self.dialers["approval" if choice in DECISIONS else "question"]
        prompt = dialer.get(request_id)
        if prompt is None or not prompt.is_open:
            return "Already decided."
        if shown != fingerprint(prompt) or choice not in DECISIONS | ANSWERS:
            return "That is not the request on this card."
        # The person's own workspace, so that a guest from another one passes for nobody here.
        who = Responder("slack", user["team_id"], user["id"], user.get("username", ""))
        chosen = (DECISIONS | ANSWERS)[choice]
        outcome = dialer.reply(prompt, chosen, responder=who, edge_signer=self.signer)
        return RESULTS.get(outcome.status, "Already decided.")


def main() -> None:
    api = os.environ.get("SLACK_API", WebClient.BASE_URL)
    slack = WebClient(os.environ["SLACK_BOT_TOKEN"], base_url=api)
    slack.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=5))
    app, edge = App(client=slack), Edge(slack)
    app.action(re.compile("^seal:"))(edge.pressed)
    SocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).connect()

    watches = [threading.Thread(target=edge.follow, args=(k,), daemon=True) for k in edge.dialers]
    for watch in watches:
        watch.start()
    while all(watch.is_alive() for watch in watches):
        time.sleep(1)
    raise SystemExit("A watch has failed, and its error is above.")


if __name__ == "__main__":
    main()
