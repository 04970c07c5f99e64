"""Any order of operations agrees with a model that is short enough to check by eye."""

import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from answerseal import Answer, AnswersealError, Decision, Occurrence, Question, ToolCall
from answerseal.service import ControlPlane, Worker

CALL, QUESTION, LEASE = ToolCall("refund", {"amount": 100}), Question("Go?", ["no", "yes"]), 300
slots = st.tuples(st.sampled_from(["t1", "t2"]), st.sampled_from(["call_a", "call_b", "ask"]))
workers = st.sampled_from([0, 1])


class Model:
    """One run, in one tenant."""

    def __init__(self):
        self.status, self.claimed, self.stopped = {}, set(), {}
        self.state, self.holder, self.cancelled, self.resumes = None, None, False, 0

    def open(self):
        return [slot for slot, status in self.status.items() if status == "pending"]

    def settle(self, slots, status):
        self.status |= dict.fromkeys(slots, status)
        resumed = self.state == "waiting" and not self.open()
        if resumed:
            self.state, self.resumes = "queued", self.resumes + 1
        return resumed

    def stop(self, turn, cause):
        self.stopped.setdefault(turn, cause)
        return self.settle([slot for slot in self.open() if slot[0] == turn], "cancelled")

    def acts(self, worker):
        """Whether the run is this worker's to act on. A queued one becomes so."""
        if self.state == "queued":
            self.state, self.holder = "running", worker
        return self.state == "running" and self.holder in (None, worker)


def outcome_of(action):
    try:
        return action()
    except AnswersealError as error:
        return error.code


def test_the_service_agrees_with_the_model(store, signer, verifier, clock):
    tenants = map(str, itertools.count())

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.model, self.tenant, self.resume_ids = Model(), next(tenants), set()
            self.run = {"run_id": "r", "tenant_id": self.tenant}
            self.workers = [Worker(store, verifier, clock=clock, lease=LEASE) for _ in range(2)]
            self.server = ControlPlane(store, signer, dispatcher=self.dispatch)

        def dispatch(self, resume):
            self.resume_ids.add(resume.id)

        def teardown(self):
            self.server.cancel_run(**self.run)

        def at(self, slot):
            return Occurrence(
                tenant_id=self.tenant, conversation_id="c", turn_id=slot[0], call_id=slot[1]
            )

        @rule(slot=slots, who=workers)
        def ask(self, slot, who):
            model, worker, at = self.model, self.workers[who], self.at(slot)
            if slot in model.status:
                expected = False
            elif slot[0] in model.stopped:
                expected = model.stopped[slot[0]]
            elif model.state == "ended":
                expected = "run_ended"
            elif model.state in (None, "waiting") or model.acts(who):
                expected, model.state, model.status[slot] = (
                    True,
                    model.state or "running",
                    "pending",
                )
            else:
                expected = "lease_lost"
            if slot[1] == "ask":
                ids = {"conversation_id": "c", "turn_id": slot[0], "call_id": "ask"}
                found = outcome_of(lambda: worker.ask([QUESTION], **ids, **self.run)[0].is_new)
            else:
                found = outcome_of(lambda: worker.request_approval(at, CALL, run_id="r").is_new)
            assert found == expected

        @rule(slot=slots, verdict=st.sampled_from(["approve", "approve", "deny", "abort"]))
        def respond(self, slot, verdict):
            model, at, asks = self.model, self.at(slot), slot[1] == "ask"
            expected = ("already_decided" if slot in model.status else "unknown"), False
            if model.status.get(slot) == "pending":
                resumed = model.settle([slot], "answered" if asks else verdict)
                if verdict == "abort" and not asks:
                    resumed |= model.stop(slot[0], "aborted")
                expected = "recorded", resumed
            token = signer.mint_compact_token(at, QUESTION if asks else CALL)
            if asks:
                outcome = self.server.questions.respond(at, Answer.select(1), token)
            else:
                outcome = self.server.approvals.respond(at, Decision(verdict), token)
            assert (outcome.status, outcome.resumed) == expected

        @rule(who=workers)
        def park(self, who):
            model, expected = self.model, self.model.state is not None
            if model.acts(who):
                expected = bool(model.open())
                model.state, model.holder = "waiting" if expected else "running", who
            assert self.workers[who].park(**self.run) == expected

        @rule(who=workers)
        def take(self, who):
            expected = self.model.state == "queued" and self.model.acts(who)
            assert bool(self.workers[who].next_resume(timeout=0, tenant_id=self.tenant)) == expected

        @rule(slot=slots, who=workers)
        def claim(self, slot, who):
            model, status = self.model, self.model.status.get(slot)
            if status is None or slot[1] == "ask":
                expected = "unknown_request"
            elif status != "approve":
                expected = "pending" if status == "pending" else "not_approved"
            elif slot in model.claimed:
                expected = "already_claimed"
            elif (expected := model.stopped.get(slot[0], CALL)) == CALL:
                model.claimed.add(slot)
            assert outcome_of(lambda: self.workers[who].claim(self.at(slot), CALL).call) == expected

        @rule(who=workers, really=st.integers(0, 3))
        def complete(self, who, really):
            model = self.model
            if really < 3 and not model.open():
                return  # or most runs would end before much had happened
            if model.state in (None, "ended"):
                expected = "run_ended" if model.cancelled else None
            elif model.holder not in (None, who) or not model.acts(who):
                expected = "requests_open" if model.state == "waiting" else "lease_lost"
            elif model.open():
                expected = "requests_open"
            else:
                expected, model.state = None, "ended"
            assert outcome_of(lambda: self.workers[who].complete(**self.run)) == expected

        @rule(really=st.integers(0, 5))
        def cancel(self, really):
            model, expected = self.model, 0
            if really < 5:
                return
            if model.state != "ended":
                expected, model.state, model.cancelled = len(model.open()), "ended", True
                for turn, _ in list(model.status):
                    model.stop(turn, "cancelled")
            assert self.server.cancel_run(**self.run) == expected

        @rule()
        def the_lease_ends(self):
            clock.now += LEASE
            ControlPlane(store, signer).recover()
            if self.model.state == "running":
                self.model.state = "waiting" if self.model.open() else "queued"

        @invariant()
        def agrees(self):
            model, worker = self.model, self.workers[0]
            run = worker.get_run(**self.run)
            assert (run and run.state) == model.state
            waiting = [request.occurrence for request in worker.pending(**self.run)]
            assert waiting == list(map(self.at, model.open()))
            assert len(self.resume_ids) == model.resumes

    run_state_machine_as_test(Machine, settings=settings(stateful_step_count=40))
