"""A Telegram edge: posts questions and approvals to one chat, with a compact token in each button.

    pip install ".[dialer]" python-telegram-bot
    answerseal keygen --edge edge.json
    answerseal keys publish --edge edge.json --out edge.pub.json
    export ANSWERSEAL_BEARER=$(answerseal edges add telegram --edge-key edge.pub.json \
        --provider telegram)
    TELEGRAM_TOKEN=... TELEGRAM_CHAT_ID=... python examples/telegram_edge.py

It keeps no state: a button's token finds its request, even after a restart. Any member of the chat
may reply. A request that names its responders, or has a policy, goes to each of those people in
private instead, so they must have started a chat with the bot. On a call that has a policy, a
button is a vote. Buttons give one option; text, several options and edits need another edge.
"""

import asyncio
import json
import os
from datetime import timedelta

from telegram import (
    Bot,
    CallbackQuery,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    Message,
)
from telegram.error import BadRequest, ChatMigrated, NetworkError, RetryAfter, TelegramError
from telegram.ext import ApplicationBuilder, CallbackQueryHandler

from answerseal import Answer, AnswersealError, Decision, Responder, ToolCall, Verifier, printable
from answerseal.dialer import (
    ApprovalPrompt,
    AsyncApprovalDialer,
    AsyncQuestionDialer,
    CallError,
    QuestionPrompt,
)
from answerseal.remote import RemoteKeySet
from answerseal.signing import EdgeKey, EdgeSigner

DECISIONS = {"yes": Decision.approve(), "no": Decision.deny(), "stop": Decision.abort()}
ANSWERS = {str(n): Answer.select(n) for n in range(100)} | {"none": Answer.decline()}
RESULTS = {"recorded": "Recorded.", "counted": "Your vote counts. More are needed."}
BUTTONS_A_MESSAGE = 21  # Telegram refuses a keyboard of more than about 10 kB
USE_THE_INBOX = "A request cannot be shown here. Use `answerseal inbox`."
EXPIRED = "That button has expired. What is still open is below."
# Telegram deletes these marks from a message, which would then show other text.
STRIPPED = {code: f"\\u{code:04x}" for code in (0x030A, 0x0333, 0x033F)}

Prompt = QuestionPrompt | ApprovalPrompt


def exact(text: str) -> str:
    return printable(text, multiline=True).translate(STRIPPED)


def shown(call: ToolCall) -> str:
    arguments = json.dumps(call.args, indent=2, ensure_ascii=False)
    return exact(f"Run {json.dumps(call.name)}?\n{arguments}")


def card(prompt: Prompt) -> tuple[str, dict[str, str]]:
    """The message, and each button's choice and label."""
    if isinstance(prompt, ApprovalPrompt):
        text = shown(prompt.call)
        if prompt.policy is not None:
            voted = ", ".join(prompt.voted) or "nobody yet"
            text += f"\nVoted: {voted}. {prompt.votes_needed} more must approve."
        buttons = {"yes": "Approve", "no": "Deny", "stop": "Deny and stop"}
    else:
        options = list(enumerate(prompt.question.options))
        listed = [printable(f"{n + 1}. {each.label} {each.description}") for n, each in options]
        text = "\n".join([prompt.question.header, prompt.question.prompt, *listed]).strip()
        buttons = {str(n): f"{n + 1}. {printable(each.label)[:30]}" for n, each in options}
        buttons["none"] = "Decline"
    if prompt.context and prompt.context.summary:
        text += f"\n\nThe agent says, unchecked: {printable(prompt.context.summary[:500])}"
    text = exact(text)
    # Telegram takes 4,096 UTF-16 units. Nobody should decide on what they saw only a part of.
    if len(text.encode("utf-16-le")) > 2 * 4096:
        return USE_THE_INBOX, {}
    return text, buttons


class Edge:
    def __init__(self, bot: Bot) -> None:
        server = os.environ.get("ANSWERSEAL_SERVER", "http://127.0.0.1:8420")
        verifier = Verifier(RemoteKeySet(f"{server}/.well-known/jwks.json"))
        bearer = os.environ["ANSWERSEAL_BEARER"]
        self.questions = AsyncQuestionDialer(server, bearer=bearer, verifier=verifier)
        self.approvals = AsyncApprovalDialer(server, bearer=bearer, verifier=verifier)
        key = EdgeKey.load("edge.json")
        self.signer, self.key = EdgeSigner(key), key.public_key()
        self.bot, self.chat_id = bot, int(os.environ["TELEGRAM_CHAT_ID"])
        self.reposts: dict[int, asyncio.Task] = {}

    def chats(self, prompt: Prompt) -> list[int]:
        """Only those who may decide see a request. A person's id is that of their private chat."""
        people = prompt.responders
        if isinstance(prompt, ApprovalPrompt) and prompt.policy is not None:
            vouched = (pair for approver in prompt.policy.approvers for pair in approver.vouched)
            people = [who for key, who in vouched if key == self.key]
        if people is None:
            return [self.chat_id]
        ids = (who.external_id for who in people if (who.provider, who.scope) == ("telegram", ""))
        return [int(each) for each in dict.fromkeys(ids) if each.isascii() and each.isdigit()]

    async def send(
        self, chat: int, text: str, rows: list, under: Message | None = None
    ) -> Message | None:
        """Tries for as long as the trouble may pass. Gives None if Telegram refuses for good."""
        while True:
            try:
                return await self.bot.send_message(
                    chat,
                    text,
                    reply_markup=InlineKeyboardMarkup(rows),
                    reply_to_message_id=under and under.message_id,
                    # For a preview, Telegram would fetch a URL that nobody has approved yet.
                    link_preview_options=LinkPreviewOptions(is_disabled=True),
                )
            except RetryAfter as error:
                wait = error.retry_after
                await asyncio.sleep(wait.total_seconds() if isinstance(wait, timedelta) else wait)
            except ChatMigrated as error:
                chat = self.chat_id = error.new_chat_id
                print(f"The chat has a new id. Set TELEGRAM_CHAT_ID={chat}", flush=True)
            except TelegramError as error:
                print(f"Telegram did not take a message for {chat}: {error.message}", flush=True)
                if isinstance(error, BadRequest) or not isinstance(error, NetworkError):
                    return None
                await asyncio.sleep(5)

    async def post(self, chat: int, prompt: Prompt) -> None:
        text, buttons = card(prompt)
        rows = [
            # 56 characters of token leave 8 of Telegram's 64 bytes for the choice.
            [InlineKeyboardButton(label, callback_data=f"{prompt.compact_token}:{choice}")]
            for choice, label in buttons.items()
        ]
        message = await self.send(chat, text, rows[:BUTTONS_A_MESSAGE])
        if message is None:
            await self.send(chat, USE_THE_INBOX, [])
            return
        for start in range(BUTTONS_A_MESSAGE, len(rows), BUTTONS_A_MESSAGE):
            more = rows[start : start + BUTTONS_A_MESSAGE]
            await self.send(message.chat.id, "More options:", more, message)

    async def follow(self, dialer: AsyncQuestionDialer | AsyncApprovalDialer) -> None:
        async for prompt in dialer.watch(conversation_id=None):
            for chat in self.chats(prompt) if prompt.is_open else ():
                await self.post(chat, prompt)

    async def repost(self, chat: int) -> None:
        for dialer in self.questions, self.approvals:
            for prompt in await dialer.list_pending(conversation_id=None):
                if chat in self.chats(prompt):
                    await self.post(chat, prompt)

    async def pressed(self, query: CallbackQuery) -> None:
        try:
            result = await self.submit(query)
        except AnswersealError as error:
            await query.answer(f"Refused: {getattr(error, 'code', 'bad button')}", show_alert=True)
            return
        await query.answer(result)
        # Telegram limits the rate of messages, so these must hold up no other press.
        chat = query.message.chat.id if result == EXPIRED else None
        if chat is not None and (chat not in self.reposts or self.reposts[chat].done()):
            self.reposts[chat] = asyncio.create_task(self.repost(chat))

    async def submit(self, query: CallbackQuery) -> str:
        # A client can send any data it likes. The server checks the token; we check the rest.
        token, _, choice = (query.data or "").partition(":")
        if not query.message or query.message.chat.id not in (self.chat_id, query.from_user.id):
            return "This chat cannot reply."
        if choice not in DECISIONS and choice not in ANSWERS:
            return "That is not one of my buttons."
        dialer = self.approvals if choice in DECISIONS else self.questions
        try:
            prompt = await dialer.find(token)
        except CallError as error:
            if error.code != "expired":
                raise
            return EXPIRED
        if prompt is None or not prompt.is_open:
            return "Already decided."
        if query.message.chat.id not in self.chats(prompt):
            return "This chat cannot reply."

        # A vote is this edge's own word, so it must be for the call that the person was shown,
        # whatever the server now says that the button is for.
        seen = getattr(query.message, "text", None) or ""
        if isinstance(prompt, ApprovalPrompt) and not seen.startswith(shown(prompt.call)):
            return "That is not the call in this message."

        who = Responder("telegram", "", str(query.from_user.id), query.from_user.full_name)
        chosen = (DECISIONS | ANSWERS)[choice]
        outcome = await dialer.reply(prompt, chosen, responder=who, edge_signer=self.signer)
        return RESULTS.get(outcome.status, "Already decided.")


async def main() -> None:
    api = os.environ.get("TELEGRAM_API", "https://api.telegram.org")
    app = ApplicationBuilder().token(os.environ["TELEGRAM_TOKEN"]).base_url(f"{api}/bot").build()
    edge = Edge(app.bot)
    app.add_handler(CallbackQueryHandler(lambda update, _: edge.pressed(update.callback_query)))
    async with app, edge.questions, edge.approvals:
        await app.start()
        await app.updater.start_polling()
        try:
            await asyncio.gather(edge.follow(edge.questions), edge.follow(edge.approvals))
        finally:
            await app.updater.stop()
            await app.stop()


if __name__ == "__main__":
    asyncio.run(main())
