"""The pretend agent of `answerseal demo --web`: its requests, and the gate that holds its tools."""

from collections.abc import Callable, Iterator
from typing import Any

from answerseal import Occurrence, Question, ToolCall
from answerseal.integrations import Gate, GateResult, Rule, TurnAbortedError
from answerseal.policy import Policy
from answerseal.service import RequestContext, Worker

_HOUR = 60 * 60
_MAIL = """Dear Maria,

I am sorry that the espresso machine arrived damaged.
A refund is on its way to your card.

Kind regards,
Northwind Support"""
_MAIL_SCHEMA = {
    "type": "object",
    "properties": {
        "to": {"type": "string", "pattern": "^[^@ ]+@[^@ ]+$"},
        "cc": {"type": "string"},
        "subject": {"type": "string", "maxLength": 78},
        "body": {"type": "string"},
    },
    "required": ["to", "subject", "body"],
    "additionalProperties": False,
}
_REFUND = {
    "order": "NW-20418",
    "amount_cents": 184900,
    "currency": "EUR",
    "items": [{"sku": "ESP-900", "quantity": 1}],
    "notify_customer": True,
}
_REGIONS = [
    ("Europe", "About 12,000 customers. It is the quietest region now."),
    ("North America", "About 48,000 customers."),
    ("Asia Pacific", "About 9,000 customers. A sale is running."),
]

# Each is a question or a call, with its context and the seconds that it may wait.
SAMPLES: dict[str, tuple[Question | ToolCall, RequestContext, int | None]] = {
    "refund": (
        ToolCall("refund", _REFUND),
        RequestContext(
            "The machine arrived with a cracked boiler, and the customer sent photos.",
            asked_by="Maria Keller",
            agent="Support agent",
            link="https://tickets.example/20418",
        ),
        4 * _HOUR,
    ),
    "mail": (
        ToolCall(
            "send_email",
            {"to": "maria@example.com", "subject": "Your order NW-20418", "body": _MAIL},
        ),
        RequestContext("Tell the customer about her refund.", agent="Support agent"),
        24 * _HOUR,
    ),
    "region": (
        Question(
            "Which region should get release 4.2 first?",
            _REGIONS,
            header="Rollout",
            allow_text=True,
            default=0,
        ),
        RequestContext("All checks have passed on staging.", agent="Release agent"),
        _HOUR,
    ),
    "payee": (
        ToolCall("add_payee", {"name": "Northwind\u200b Ltd", "account": 9007199254740993}),
        RequestContext("An invoice by mail gave new bank details.", agent="Billing agent"),
        None,
    ),
    "checks": (
        Question(
            "Which checks should run after the rollout?",
            ["Checkout", "Search", "Sign-in"],
            multiple=True,
            allow_text=True,
        ),
        RequestContext(agent="Release agent"),
        None,
    ),
}


class Agent:
    """`managers` gives the two-person rule as it stands, since a passkey may have been added."""

    def __init__(self, worker: Worker, managers: Callable[[], Policy]) -> None:
        self._worker, self._managers = worker, managers
        self._waiting = list(SAMPLES)

    def step(self) -> Iterator[tuple[str, str, str]]:
        """Make or look at each request. Gives the name, status and words of each that ended."""
        for name in list(self._waiting):
            try:
                result = self._try(name)
            except TurnAbortedError:
                self._waiting.remove(name)
                yield name, "aborted", "The turn was aborted."
                continue
            if result.status != "pending":
                self._waiting.remove(name)
                ran = result.status == "done" and isinstance(result.value, str)
                yield name, result.status, result.value if ran else result.message

    def _try(self, name: str) -> GateResult:
        subject, context, timeout = SAMPLES[name]
        at = Occurrence(conversation_id=f"demo-{name}", turn_id="step-1", call_id="call_1")
        rules: dict[str, Any] = {
            "refund": Rule(policy=self._managers()),
            "send_email": Rule(allow_edits=True),
            "add_payee": Rule(allow_edits=False),
        }
        gate = Gate(self._worker, approve=rules, context=context, timeout=timeout)
        if isinstance(subject, Question):
            return gate.ask(at, [subject], wait=0)

        def tool(**args: Any) -> str:
            return f"Ran {subject.name} {ToolCall(subject.name, args).args_json}"

        return gate.run(at, subject, tool, wait=0, schema=_MAIL_SCHEMA if name == "mail" else None)
