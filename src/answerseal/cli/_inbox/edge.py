"""The terminal inbox as an edge: which prompts are this person's, in what order, and replying."""

import queue
import secrets
import threading
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from answerseal import Occurrence, Responder
from answerseal._worker.arguments import is_among
from answerseal.cli._inbox.dialogue import Choice, Dialogue, SettledMeanwhile
from answerseal.cli._inbox.display import say, show
from answerseal.cli._output import counted, emit
from answerseal.dialer import (
    ApprovalDialer,
    ApprovalPrompt,
    CallError,
    Outcome,
    QuestionDialer,
    QuestionPrompt,
)
from answerseal.signing import EdgeKey, EdgeSigner

Prompt: TypeAlias = QuestionPrompt | ApprovalPrompt
Key: TypeAlias = tuple[Occurrence, type]

_RESULTS = {
    "recorded": "Recorded.",
    "counted": "Your vote counts. More are needed.",
    "already_decided": "Not recorded: it had already been decided, timed out or cancelled.",
    "unknown": "Not recorded: the server no longer has this request.",
}


@dataclass
class Inbox:
    questions: QuestionDialer
    approvals: ApprovalDialer
    responder: Responder | None
    key: EdgeKey | None
    where: dict[str, Any]
    vote_ttl: int
    _showing: tuple[Key, Dialogue] | None = field(default=None, init=False)

    def go_through_once(self) -> None:
        found: list[Prompt] = [
            *self.questions.list_pending(**self.where),
            *self.approvals.list_pending(**self.where),
        ]
        ours = sorted(filter(self._may_decide, found), key=lambda prompt: prompt.sequence)
        if not ours:
            say("Nothing is waiting.")
        if others := len(found) - len(ours):
            say(f"Not shown, as you may not decide or have voted: {others:,}.")
        for position, prompt in enumerate(ours, 1):
            dialer = self.questions if isinstance(prompt, QuestionPrompt) else self.approvals
            if (fresh := dialer.get(prompt.occurrence)) and self._may_decide(fresh):
                self._handle(fresh, len(ours) - position)

    def follow(self) -> None:
        """Go through open prompts as they come, less those settled elsewhere before their turn."""
        events: queue.SimpleQueue[Prompt | Exception] = queue.SimpleQueue()
        for dialer in (self.questions, self.approvals):
            threading.Thread(target=self._watch, args=(dialer, events), daemon=True).start()
        waiting: dict[Key, Prompt] = {}
        handled: set[Key] = set()  # Another person's vote does not bring a skipped call back.
        idle = False
        while True:
            try:
                event = events.get(timeout=0 if waiting else 0.5)
            except queue.Empty:
                if waiting:
                    idle = False
                    handled.add(key := next(iter(waiting)))
                    self._handle(waiting.pop(key), len(waiting))
                elif not idle:
                    idle = True
                    say("Waiting for requests. Ctrl-C stops.")
                continue
            if isinstance(event, Exception):
                raise event
            if not self._may_decide(event):
                waiting.pop(_key(event), None)
                handled.discard(_key(event))
            elif _key(event) not in handled:
                waiting[_key(event)] = event

    def go_through_grants(self) -> None:
        self._review_grants(Dialogue(self._review_grants))

    def _review_grants(self, dialogue: Dialogue) -> None:
        """A person sees the grants of the requests that they could have decided."""
        who = None if self.key is None else self.responder
        live = self.approvals.list_grants(**self.where)
        grants = [grant for grant in live if is_among(who, grant.responders)]
        if others := len(live) - len(grants):
            remedy = "Name yourself with --edge-key, or use `answerseal grants`."
            say(f"Not shown: {counted(others, 'live grant')} of other people's requests. {remedy}")
        if not grants:
            return None if others else say("No grant is live.")
        ids = [grant.id for grant in dialogue.pick_grants(grants)]
        count = self.approvals.revoke_grants(ids, tenant_id=self.where["tenant_id"])
        return emit({"ok": True, "revoked": count}, f"Revoked {counted(count, 'grant')}.")

    def _watch(
        self, dialer: QuestionDialer | ApprovalDialer, events: queue.SimpleQueue[Prompt | Exception]
    ) -> None:
        try:
            for prompt in dialer.watch(**self.where):
                if not prompt.is_open and (showing := self._showing) and showing[0] == _key(prompt):
                    showing[1].interrupt()
                events.put(prompt)
        except Exception as error:
            events.put(error)

    def _may_decide(self, prompt: Prompt) -> bool:
        if not prompt.is_open:
            return False
        if isinstance(prompt, QuestionPrompt):
            return is_among(self.responder, prompt.responders)
        # An approval names its responder only with the edge's key to vouch for them.
        if self.key is None or self.responder is None:
            return prompt.policy is None and prompt.responders is None
        if prompt.policy is None:
            return is_among(self.responder, prompt.responders)
        approver = prompt.policy.approver_for(self.responder, edge=self.key.public_key())
        return approver is not None and approver.name not in prompt.voted

    def _handle(self, prompt: Prompt, others: int) -> None:
        submission_id = secrets.token_hex(16)  # so that a second try learns if the first one won
        while True:
            show(prompt, others)
            self._showing = _key(prompt), (dialogue := Dialogue(self._review_grants))
            try:
                choice = dialogue.choose(prompt)
            except SettledMeanwhile:
                return None
            finally:
                self._showing = None
            if choice is None:
                return say("Skipped; it stays open.")
            try:
                outcome = self._reply(prompt, choice, submission_id)
            except CallError as error:
                if error.connect_code == "unauthenticated":
                    raise
                unsure = error.connect_code in ("unavailable", "deadline_exceeded")
                say(f"{'Not confirmed' if unsure else 'Refused'}: {error}")
                continue
            ok = outcome.status in ("recorded", "counted")
            result = {"occurrence": prompt.occurrence.to_dict(), "status": outcome.status, "ok": ok}
            granted = ["`answerseal inbox --grants` lists and revokes grants."] * bool(choice.grant)
            return emit(result, _RESULTS[outcome.status], *granted * outcome.persisted)

    def _reply(self, prompt: Prompt, choice: Choice, submission_id: str) -> Outcome:
        who, (reply, grant) = self.responder, choice
        if isinstance(prompt, QuestionPrompt):
            return self.questions.reply(prompt, reply, responder=who, submission_id=submission_id)
        if self.key is None:
            return self.approvals.reply(prompt, reply, submission_id=submission_id, grant=grant)
        return self.approvals.reply(
            prompt,
            reply,
            responder=who,
            edge_signer=EdgeSigner(self.key, vote_ttl=self.vote_ttl),
            submission_id=submission_id,
            grant=grant,
        )


def _key(prompt: Prompt) -> Key:
    return prompt.occurrence, type(prompt)
