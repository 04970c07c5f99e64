"""A Telegram edge: posts questions and approvals to one chat, with a compact token in each button.

    pip install ".[dialer]" python-telegram-bot
    answerseal keygen --edge edge.json
    answerseal keys publish --edge edge.json --out edge.pub.json
    export ANSWERSEAL_BEARER=$(answerseal edges add telegram --edge-key edge.pub.json \
        --provider telegram)
    TELEGRAM_TOKEN=... TELEGRAM_CHAT_ID=... python examples/telegram_edge.py

It keeps no state: a button's token finds its request, even after a restart. Any member of the chat
may reply, unless the request names its responders. Buttons give one option; text, several options
and edits need another edge.
"""

import asyncio
import json
import os

from telegram import Bot, CallbackQuery, InlineKeyboardButton, InlineKeyboardMarkup
from telegram.error import TelegramError
from telegram.ext import ApplicationBuilder, CallbackQueryHandler

from answerseal import Answer, AnswersealError, Decision, Responder, Verifier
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


def plain(text: str) -> str:
    """Escapes what could hide or reorder text, such as a right-to-left override."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def card(prompt: QuestionPrompt | ApprovalPrompt) -> tuple[str, dict[str, str]]:
    """The message, and each button's choice and label."""
    if isinstance(prompt, ApprovalPrompt):
        arguments = json.dumps(prompt.call.args, indent=2, ensure_ascii=False)
        text = f"Run {json.dumps(prompt.call.name)}?\n{arguments}"
        buttons = {"yes": "Approve", "no": "Deny", "stop": "Deny and stop"}
    else:
        options = list(enumerate(prompt.question.options))
        listed = [f"{n + 1}. {option.label} {option.description}" for n, option in options]
        text = "\n".join([prompt.question.header, prompt.question.prompt, *listed]).strip()
        buttons = {str(n): f"{n + 1}. {option.label[:30]}" for n, option in options}
        buttons["none"] = "Decline"
    # Telegram takes 4,096 UTF-16 units. Nobody should decide on what they saw only a part of.
    if len(plain(text).encode("utf-16-le")) > 2 * 4096 or len(buttons) > 100:
        return "A request is too large to show here. Use `answerseal inbox`.", {}
    return plain(text), buttons


class Edge:
    def __init__(self, bot: Bot) -> None:
        server = os.environ.get("ANSWERSEAL_SERVER", "http://127.0.0.1:8420")
        verifier = Verifier(RemoteKeySet(f"{server}/.well-known/jwks.json"))
        bearer = os.environ["ANSWERSEAL_BEARER"]
        self.questions = AsyncQuestionDialer(server, bearer=bearer, verifier=verifier)
        self.approvals = AsyncApprovalDialer(server, bearer=bearer, verifier=verifier)
        self.signer = EdgeSigner(EdgeKey.load("edge.json"))
        self.bot, self.chat_id = bot, int(os.environ["TELEGRAM_CHAT_ID"])

    async def post(self, prompt: QuestionPrompt | ApprovalPrompt) -> None:
        text, buttons = card(prompt)
        rows = [
            # 56 characters of token leave 8 of Telegram's 64 bytes for the choice.
            [InlineKeyboardButton(plain(label), callback_data=f"{prompt.compact_token}:{choice}")]
            for choice, label in buttons.items()
        ]
        await self.bot.send_message(self.chat_id, text, reply_markup=InlineKeyboardMarkup(rows))

    async def follow(self, dialer: AsyncQuestionDialer | AsyncApprovalDialer) -> None:
        async for prompt in dialer.watch(conversation_id=None):
            while prompt.is_open:
                try:
                    await self.post(prompt)
                    break
                except TelegramError as error:
                    print(f"Telegram refused a message ({type(error).__name__}); trying again")
                    await asyncio.sleep(5)

    async def pressed(self, query: CallbackQuery) -> None:
        try:
            await query.answer(await self.submit(query))
        except AnswersealError as error:
            await query.answer(f"Refused: {getattr(error, 'code', 'bad button')}", show_alert=True)

    async def submit(self, query: CallbackQuery) -> str:
        # A client can send any data it likes. The server checks the token; we check the rest.
        token, _, choice = (query.data or "").partition(":")
        if not query.message or query.message.chat.id != self.chat_id:
            return "This chat cannot reply."
        if choice not in DECISIONS and choice not in ANSWERS:
            return "That is not one of my buttons."
        dialer = self.approvals if choice in DECISIONS else self.questions
        try:
            prompt = await dialer.find(token)
        except CallError as error:
            if error.code != "expired":
                raise
            for fresh in await dialer.list_pending(conversation_id=None):
                await self.post(fresh)
            return "That button has expired. What is still open is below."
        if prompt is None or not prompt.is_open:
            return "Already decided."

        at = prompt.occurrence
        who = Responder("telegram", "", str(query.from_user.id), query.from_user.full_name)
        if isinstance(prompt, ApprovalPrompt):
            decision = DECISIONS[choice]
            proof = self.signer.sign_responder_assertion(at, prompt.call, decision, who)
            outcome = await self.approvals.respond(
                at, decision, token, responder=who, assertion=proof
            )
        else:
            outcome = await self.questions.respond(at, ANSWERS[choice], token, responder=who)
        return "Recorded." if outcome.persisted else "Already decided."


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
