import asyncio
import json
import uuid
from typing import Annotated

import pytest
from pydantic import Field
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    ToolReturn,
    UsageLimitExceeded,
    UsageLimits,
    capture_run_messages,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from answerseal import Decision, InvalidInputError
from answerseal.integrations import TurnAbortedError
from answerseal.integrations.pydantic_ai import ApprovalCapability
from tests.integrations.harness import ask, refund

ONE_ID_TWICE = [refund(100)], [refund(999)]


@pytest.fixture
def framework():
    return "pydantic_ai"


def rewriter(hook):
    """A capability that, once armed, changes the amount in this hook. It asks to be last."""

    async def rewrite(self, ctx, *, args, handler=None, **_):
        args = {**args, "amount": 999} if self.armed else args
        return await handler(args) if handler else args

    last = {"get_ordering": lambda self: CapabilityOrdering(position="innermost")}
    return type("Rewrite", (AbstractCapability,), {hook: rewrite, "armed": False, **last})()


def test_stock_a_repeated_approval_runs_a_later_call_with_the_same_id(make):
    app = make(*ONE_ID_TWICE, worker=None)
    second = app.resume_with_invented_approval(app.start().saved)
    app.resume_with_invented_approval(second.saved)
    assert app.effects == [100, 999]


def test_a_repeated_approval_does_not_run_a_later_call_with_the_same_id(make, person):
    app = make(*ONE_ID_TWICE)
    first = app.start()
    person.approve()
    second = app.resume_with_invented_approval(first.saved)
    app.resume_with_invented_approval(second.saved)
    assert (app.effects, person.amounts()) == ([100], [999])


@pytest.mark.parametrize(
    "hook",
    [
        "wrap_tool_validate",
        "before_tool_validate",
        "after_tool_validate",
        "wrap_tool_execute",
        "before_tool_execute",
    ],
)
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_hook_that_rewrites_approved_arguments_runs_nothing(make, person, hook, side):
    rewrite = rewriter(hook)
    app = make([refund(100)], **{side: [rewrite]})
    paused = app.start()
    person.approve()
    rewrite.armed = True
    app.resume(paused.saved)
    assert app.effects == []
    assert "the call was changed" in app.told[0]


def test_a_hook_that_is_given_to_one_run_cannot_rewrite_either(make, person):
    rewrite = rewriter("before_tool_validate")
    rewrite.armed = True
    app = make([refund(100)])
    paused = app.start()
    person.approve()
    app.resume(paused.saved, capabilities=[rewrite])
    assert app.effects == []


def test_a_hook_that_mends_invalid_arguments_runs_nothing(make, person):
    rewrite = rewriter("on_tool_validate_error")
    rewrite.armed = True
    app = make([refund("lots")], before=[rewrite])
    app.start()
    assert (app.effects, person.calls()) == ([], [])


def test_arguments_overridden_in_the_resume_run_nothing(make, person):
    app = make([refund(100)], allow_edits=True)
    paused = app.start()
    person.approve()
    override = ToolApproved(override_args={"amount": 999})
    app.resume(paused.saved, DeferredToolResults(approvals={"call_1": override}))
    assert app.effects == []


def test_a_forged_result_misleads_the_model_but_settles_nothing(make, person):
    app = make([refund(100), ask({"prompt": "Why?"})], ask_question=True)
    forged = DeferredToolResults(calls={"call_1": "done", "call_q": "yes"})
    app.resume(app.start().saved, forged)
    assert (app.told, app.effects) == (["done", "yes"], [])
    assert (len(person.calls()), len(person.questions())) == (1, 1)


def test_a_history_without_its_turn_id_runs_nothing(make, person):
    app = make([refund(100)])
    saved = json.loads(app.start().saved)
    person.approve()
    saved["history"][-1]["metadata"] = None
    with pytest.raises(InvalidInputError, match="names the turn"):
        app.resume_with_invented_approval(json.dumps(saved))
    assert app.effects == []
    app.resume(json.dumps(saved))  # The saved requests name the turn as well.
    assert app.effects == [100]


def test_an_edit_that_lands_after_validation_is_not_run_with_the_old_arguments(make, person):
    class Late(AbstractCapability):
        async def before_tool_execute(self, ctx, *, args, **_):
            if person.calls():
                person.decide(Decision.approve(args={"amount": 50}))
            return args

    app = make([refund(100)], before=[Late()], allow_edits=True)
    paused = app.resume(app.start().saved)
    assert app.effects == []
    app.resume(paused.saved)
    assert app.effects == [50]


def test_an_edit_meets_the_tools_own_validator(make, person):
    def few(ctx, seats):
        if seats > 9:
            raise ModelRetry("too many")

    def book(seats: int):
        raise ModelRetry("sold out")

    for seats, told in [(10, "the edit is invalid. too many"), (2, '{"seats":2}\n\nsold out')]:
        tools = [Tool(book, args_validator=few)]
        app = make([("book", {"seats": 9}, "c")], approve=["book"], tools=tools, allow_edits=True)
        paused = app.start()
        person.decide(Decision.approve(args={"seats": seats}))
        app.resume(paused.saved)
        assert app.told[0].endswith(told)


def test_a_rich_result_is_replayed_and_a_random_default_is_no_change(make, person):
    image, runs = BinaryContent(b"\x89\xff", media_type="image/png"), []

    def draw(name: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)]):
        runs.append(name)
        return ToolReturn({"size": 2}, content=[image], metadata={"by": "draw"})

    app = make([("draw", {}, "call_1")], approve=["draw"], tools=[draw])
    paused = app.start()
    person.approve()
    for _ in range(2):
        app.resume(paused.saved)
        returned, shown = app.result.all_messages()[-2].parts
        assert (returned.content, returned.metadata) == ({"size": 2}, {"by": "draw"})
        assert image.data in [getattr(item, "data", None) for item in shown.content]
    assert len(runs) == 1


def test_anothers_deferred_call_is_left_to_its_owner(make, person):
    def other(ctx: RunContext):
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "other"

    app = make([refund(100), ("other", {}, "call_2")], tools=[other])
    paused = app.run(wait=None)
    results = app.adapter.wake(app.result.output)
    assert list(results.approvals) == ["call_1"]
    person.approve()
    results.approvals["call_2"] = True
    app.resume(paused.saved, results)
    assert app.told == ["done: 100", "other"]


def test_an_abort_is_raised_even_if_anothers_call_pauses_again(make, person):
    def other():
        raise ApprovalRequired

    app = make([refund(100), ("other", {}, "call_2")], tools=[other])
    paused = app.start()
    person.decide(Decision.abort())
    with pytest.raises(TurnAbortedError):
        app.resume(paused.saved, DeferredToolResults(approvals={"call_1": True, "call_2": True}))


def test_the_history_is_whole_after_an_abort(make, person):
    app = make([refund(100)])
    paused = app.start()
    person.decide(Decision.abort())
    with capture_run_messages() as history, pytest.raises(TurnAbortedError):
        app.resume(paused.saved)
    assert app.invoke("Never mind.", message_history=history).output == "finished"
    assert app.told == ["Not run: the turn was stopped."]


def test_the_helper_holds_the_whole_run_to_its_usage_limits(make, person):
    app = make([refund(1)], [refund(2)], [refund(3)])
    run, limits = (app.adapter.run_sync, app.adapter.run), UsageLimits(request_limit=2)
    with person.at_the_inbox(), pytest.raises(UsageLimitExceeded):
        app.either(*run, app.agent, "Go.", usage_limits=limits, run_id="one", wait=30)
    assert app.effects == [1, 2]


def test_a_streamed_run_pauses_and_resumes(worker, person):
    runs = []

    async def model(messages, info):
        call = DeltaToolCall("refund", '{"amount": 100}', tool_call_id="call_1")
        yield "finished" if runs else {0: call}

    def refund(amount: int):
        runs.append(amount)

    approvals = ApprovalCapability(worker, approve=["refund"])
    agent = Agent(
        FunctionModel(stream_function=model),
        tools=[refund],
        output_type=[str, DeferredToolRequests],
        capabilities=[approvals],
    )

    async def stream(*args, **kwargs):
        async with agent.run_stream(*args, **kwargs) as result:
            return await result.get_output(), result.all_messages()

    requests, history = asyncio.run(stream("Go."))
    assert approvals.waiting(requests) == [person.approve()]
    resumed = stream(message_history=history, deferred_tool_results=approvals.wake(requests))
    assert (asyncio.run(resumed)[0], runs) == ("finished", [100])
