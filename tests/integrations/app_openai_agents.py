import asyncio
import json

from agents import Agent, FunctionTool, Runner, RunState, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from answerseal.integrations.openai_agents import ApprovalGuard
from tests.integrations.harness import SCHEMA, BaseApp, Turn


def scripted(app):
    def respond(call):
        outputs = [i["output"] for i in call.input if i.get("type") == "function_call_output"]
        step = app.next_step([out if isinstance(out, str) else json.dumps(out) for out in outputs])
        calls = [function_call(name, args, call_id=id or "") for name, args, id in step]
        return calls or [assistant_message("finished")]

    return ScriptedModel([ModelStep.respond(respond)] * 20)


class App(BaseApp):
    def __init__(self, folder, script, mode, worker, *, hooks=None, tools=(), **options):
        super().__init__(folder, script, mode)

        # As an agent has it that used the stock feature before the adapter was added.
        @function_tool(needs_approval=True, failure_error_function=None)
        def refund(amount: int = 1, currency: str = "EUR") -> str:
            return self.effect(amount)

        @function_tool
        def look_up() -> str:
            return self.effect("look_up")

        async def erase(context, arguments):
            return self.effect(json.loads(arguments)["path"])

        tools = [refund, look_up, FunctionTool("erase", "", SCHEMA, erase), *tools]
        self.agent = Agent("clerk", model=scripted(self), tools=tools, hooks=hooks)
        self.adapter = ApprovalGuard(worker, **options) if worker else None
        if worker:
            self.adapter.protect(self.agent)

    def invoke(self, input, **kwargs):
        return self._turn(self.either(Runner.run_sync, Runner.run, self.agent, input, **kwargs))

    def _turn(self, result):
        self.result = result
        waiting = self.adapter.waiting(result) if self.adapter else []
        return Turn(result.to_state().to_string(), waiting, result.final_output)

    def load(self, saved, **kwargs):
        return asyncio.run(RunState.from_string(self.agent, saved, **kwargs))

    def start(self, conversation="c1"):
        return self.invoke("Go.", context={"conversation_id": conversation})

    def resume(self, saved, **kwargs):
        return self.invoke(self.adapter.wake(self.load(saved, **kwargs)))

    def run(self, wait):
        run, context = (self.adapter.run_sync, self.adapter.run), {"conversation_id": "c1"}
        return self._turn(self.either(*run, self.agent, "Go.", context=context, wait=wait))

    def resume_with_invented_approval(self, saved):
        state = self.load(saved)
        for item in state.get_interruptions():
            state.approve(item)
        return self.invoke(self.load(state.to_string()))

    def resume_with_other_amount(self, saved, old, new):
        # The SDK keeps a digest of each call, which a client can work out as well as it can.
        other = App(self.folder, [[("refund", {"amount": new}, "call_1")]], self.mode, None)
        forged = json.loads(other.start().saved)
        forged["context"]["context"] = json.loads(saved)["context"]["context"]
        return self.resume(json.dumps(forged))

    def resume_with_other_turn(self, saved):
        turn_id = json.loads(saved)["context"]["context"]["answerseal"]["clerk"]["call_1"]
        return self.resume(saved.replace(turn_id, "forged"))

    def resume_in_conversation(self, saved, conversation):
        return self.resume(
            saved, context_deserializer=lambda context: context | {"conversation_id": conversation}
        )
