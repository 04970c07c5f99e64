import json

from pydantic import TypeAdapter
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    Tool,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import FunctionModel

from answerseal.integrations.pydantic_ai import ApprovalCapability
from tests.integrations.harness import SCHEMA, BaseApp, Turn

REQUESTS = TypeAdapter(DeferredToolRequests)


class App(BaseApp):
    def __init__(self, folder, script, mode, worker, *, before=(), after=(), tools=(), **options):
        super().__init__(folder, script, mode)

        def refund(amount: int = 1, currency: str = "EUR") -> str:
            return self.effect(amount)

        def look_up() -> str:
            return self.effect("look_up")

        erase = Tool.from_schema(lambda path: self.effect(path), "erase", "", SCHEMA)
        self.adapter = ApprovalCapability(worker, **options) if worker else None
        self.agent = Agent(
            FunctionModel(self._model),
            # As an agent has it that used the stock feature before the adapter was added.
            tools=[Tool(refund, requires_approval=True), look_up, erase, *tools],
            output_type=[str, DeferredToolRequests],
            capabilities=[*before, *([self.adapter] if worker else []), *after],
        )

    def _model(self, messages, info):
        self.returns = [p for m in messages for p in m.parts if isinstance(p, ToolReturnPart)]
        step = self.next_step([str(part.content) for part in self.returns])
        calls = [ToolCallPart(name, args, id or "") for name, args, id in step]
        return ModelResponse(calls or [TextPart("finished")])

    def invoke(self, *prompt, **kwargs):
        return self._turn(self.either(self.agent.run_sync, self.agent.run, *prompt, **kwargs))

    def _turn(self, result):
        self.result = result
        paused = isinstance(result.output, DeferredToolRequests)
        saved = {
            "history": json.loads(result.all_messages_json()),
            "requests": REQUESTS.dump_python(result.output, mode="json") if paused else None,
        }
        waiting = self.adapter.waiting(result) if self.adapter else []
        return Turn(json.dumps(saved), waiting, None if paused else result.output)

    def start(self, conversation="c1"):
        return self.invoke("Go.", conversation_id=conversation)

    def resume(self, saved, results=None, **kwargs):
        saved = json.loads(saved)
        history = ModelMessagesTypeAdapter.validate_json(json.dumps(saved["history"]))
        results = results or self.adapter.wake(REQUESTS.validate_python(saved["requests"]))
        return self.invoke(message_history=history, deferred_tool_results=results, **kwargs)

    def run(self, wait):
        run = self.adapter.run_sync, self.adapter.run
        return self._turn(self.either(*run, self.agent, "Go.", wait=wait))

    def resume_with_invented_approval(self, saved):
        return self.resume(saved, DeferredToolResults(approvals={"call_1": True}))

    def resume_with_other_amount(self, saved, old, new):
        return self.resume(saved.replace(f'"amount": {old}', f'"amount": {new}'))

    def resume_with_other_turn(self, saved):
        turn_id = json.loads(saved)["history"][-1]["metadata"]["answerseal_turn"]
        return self.resume(saved.replace(turn_id, "forged"))

    def resume_in_conversation(self, saved, conversation):
        return self.resume(saved, conversation_id=conversation)
