"""The SDK's hooks, held to the SDK's own types. No Claude program is started."""

import asyncio
import enum
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, types

from answerseal import Answer, Decision, InvalidInputError
from answerseal.integrations import claude
from answerseal.integrations.claude import approval_hooks
from answerseal.integrations.rules_file import load_rules
from answerseal.service import Worker, open_store
from tests.integrations import refund_rules
from tests.integrations.refund_rules import ASKED, BOSS, DENIED, NOTE, REASON
from tests.rules.conftest import STARTER
from tests.support.servers import until

QUESTIONS = [
    {
        "question": "Deploy where?",
        "header": "Target",
        "options": [{"label": "Staging", "description": "Safe"}, {"label": "Production"}],
        "multiSelect": False,
    },
    {
        "question": "Run which checks?",
        "header": "Checks",
        "options": [{"label": "Unit", "description": ""}, {"label": "Lint", "description": None}],
        "multiSelect": True,
    },
]


def conforms(value, kind):
    assert kind.__required_keys__ <= value.keys() <= kind.__annotations__.keys()
    for name, hint in typing.get_type_hints(kind).items():
        if name in value and typing.get_origin(hint) is typing.Literal:
            assert value[name] in typing.get_args(hint)


async def fire(hooks, event):
    """Call the hook as the SDK does, and give its output with the inner members at the top."""
    conforms(event, types.PreToolUseHookInput)
    [matcher] = ClaudeAgentOptions(hooks=hooks).hooks["PreToolUse"]
    output = await matcher.hooks[0](event, event["tool_use_id"], {"signal": None})
    conforms(output, types.SyncHookJSONOutput)
    if output:
        conforms(output["hookSpecificOutput"], types.PreToolUseHookSpecificOutput)
    return output | output.get("hookSpecificOutput", {})


@pytest.fixture
def start(office):
    with ThreadPoolExecutor() as pool:

        def submit(event, worker=office.worker, **options):
            hooks = approval_hooks(worker, **{"approve": ["Bash"], "wait": 60} | options)
            return pool.submit(asyncio.run, fire(hooks, event))

        yield submit


def test_the_hook_sees_every_tool_and_outlasts_its_wait(office):
    [matcher] = approval_hooks(office.worker, approve=["Bash"], wait=100)["PreToolUse"]
    assert matcher == HookMatcher(None, matcher.hooks, timeout=130, on_failure="block")


EDIT = {"tool_input": {"command": "ls"}, "tool_use_id": "toolu_2"}


@pytest.fixture
def edited(start, office, event):
    event["prompt_id"] = "p1"
    hook = start(event, allow_edits=True)
    office.decide(event["session_id"], Decision.approve(args=EDIT["tool_input"]))
    return hook.result()


def test_an_edit_is_denied_until_the_model_makes_it_and_then_runs_once(start, event, edited):
    assert (edited["permissionDecision"], "updatedInput" in edited) == ("deny", False)
    assert edited["permissionDecisionReason"].endswith('arguments: {"command":"ls"}')
    results = [start(event | EDIT, allow_edits=True, wait=0).result() for _ in range(2)]
    assert [each["permissionDecision"] for each in results] == ["allow", "deny"]
    assert results[0]["updatedInput"] == EDIT["tool_input"]


@pytest.mark.parametrize(
    "other",
    [
        {"cwd": "/srv"},
        {"session_id": "s"},
        {"prompt_id": "p2"},
        {"tool_input": {"command": "ls /"}},
    ],
    ids=lambda other: next(iter(other)),
)
def test_an_edit_covers_no_other_call(start, event, edited, other):
    result = start(event | EDIT | other, allow_edits=True, wait=0).result()
    assert "nobody decided" in result["permissionDecisionReason"]


def test_a_note_of_an_edit_approves_nothing(start, office, event, edited, cache):
    hook = start(event | {"tool_use_id": "toolu_denied"})
    office.decide(event["session_id"], Decision.deny())
    hook.result()
    [note] = cache.glob("answerseal/edits/*")
    note.write_text("toolu_denied")
    result = start(event | EDIT, allow_edits=True, wait=0).result()
    assert "nobody decided" in result["permissionDecisionReason"]


def test_names_may_be_members_of_an_enum(start, event):
    tools = enum.StrEnum("Tools", {"SHELL": "Bash"})
    for approve in tools, [tools.SHELL], {tools.SHELL: True}:
        result = start(event | {"tool_use_id": str(id(approve))}, approve=approve, wait=0).result()
        assert "nobody decided" in result["permissionDecisionReason"]


def test_an_abort_stops_the_turn_and_the_prompts_other_calls(start, office, event):
    hook = start(event | {"prompt_id": "p1"})
    office.decide(event["session_id"], Decision.abort(reason="wrong branch"))
    assert (hook.result()["permissionDecision"], hook.result()["continue_"]) == ("deny", False)
    assert "wrong branch" in hook.result()["stopReason"]
    sibling = start(event | {"prompt_id": "p1", "tool_use_id": "toolu_2"})
    assert sibling.result()["permissionDecision"] == "deny"


def test_two_sub_agents_with_one_call_id_make_two_requests(start, office, event):
    hooks = [start(event | {"agent_id": agent, "agent_type": "tester"}) for agent in "ab"]
    until(lambda: len(office.open(event["session_id"])) == 2)
    decisions = Decision.approve(), Decision.deny()
    for prompt, decision in zip(office.open(event["session_id"]), decisions, strict=True):
        assert prompt.context.agent == "Claude Agent SDK (tester)"
        office.plane.approvals.respond(prompt.occurrence, decision, prompt.token)
    assert sorted(hook.result()["permissionDecision"] for hook in hooks) == ["allow", "deny"]


@pytest.mark.parametrize("approve", [["Write"], {"Bash": lambda args: "rm" in args["command"]}])
def test_a_call_that_is_not_chosen_gets_no_decision(start, event, approve):
    assert start(event, approve=approve).result() == {}


def test_it_denies_and_withdraws_when_nobody_decides(start, office, event):
    assert "withdrawn" in start(event, wait=0.05).result()["permissionDecisionReason"]
    assert office.open(event["session_id"]) == []


def test_it_withdraws_when_the_sdk_cancels_it(office, event):
    async def interrupt():
        hook = asyncio.create_task(fire(approval_hooks(office.worker, approve=["Bash"]), event))
        await asyncio.to_thread(office.prompt, event["session_id"])
        hook.cancel()
        await asyncio.to_thread(until, lambda: not office.open(event["session_id"]))
        return hook.cancelled()

    assert asyncio.run(interrupt())


def test_every_failure_is_a_denial(start, office, event, tmp_path):
    with open_store(f"sqlite:///{tmp_path / 'gone.db'}") as store:
        closed = Worker(store, office.verifier)
    failures = {
        "closed": start(event, closed),
        "KeyError": start(event, tenant_id=lambda event: event["s3cret"]),
        "session_id": start(event | {"session_id": 7}),
        "only in case": start(event, approve=["bash"]),
    }
    for cause, hook in failures.items():
        assert hook.result()["permissionDecision"] == "deny"
        assert cause in hook.result()["permissionDecisionReason"]
        assert "s3cret" not in hook.result()["permissionDecisionReason"]


def test_a_service_that_hangs_is_a_denial(start, event, monkeypatch):
    monkeypatch.setattr(claude, "_OWN_MARGIN", 0.01)
    monkeypatch.setattr(claude.PreToolUse, "decide", lambda *_: asyncio.Event().wait())
    assert "did not answer in time" in start(event, wait=0).result()["permissionDecisionReason"]


def test_a_name_in_the_syntax_of_claudes_settings_is_refused(office):
    with pytest.raises(InvalidInputError, match="can match no tool"):
        approval_hooks(office.worker, approve=["mcp__shop__.*"])


def ask(start, office, event, *answers, **tool_input):
    question = {"tool_name": "AskUserQuestion", "tool_input": {"questions": QUESTIONS} | tool_input}
    hook = start(event | question, ask_question=True)
    side, where = office.plane.questions, {"conversation_id": f"claude/{event['session_id']}"}
    prompts = until(lambda: side.list_pending(**where))
    for prompt in prompts:
        side.respond(prompt.occurrence, answers[prompt.occurrence.index], prompt.token)
    return hook.result()


def test_ask_user_question_is_answered_at_an_edge(start, office, event):
    answers = Answer.select(1), Answer.select(0, 1, text="Types")
    output = ask(start, office, event, *answers, answers={"Deploy where?": "the model's own"})
    assert output["permissionDecision"] == "allow"
    assert output["updatedInput"] == {
        "questions": QUESTIONS,
        "answers": {"Deploy where?": "Production", "Run which checks?": "Unit, Lint, Types"},
    }


def test_a_declined_question_is_never_given_an_answer(start, office, event):
    output = ask(start, office, event, Answer.write("Nowhere"), Answer.decline())
    assert output["permissionDecision"] == "deny"
    assert "Nowhere" in output["permissionDecisionReason"]


def test_questions_that_nobody_answers_are_withdrawn(start, office, event):
    event |= {"tool_name": "AskUserQuestion", "tool_input": {"questions": QUESTIONS}}
    assert start(event).result() == {}
    assert start(event, ask_question=True, wait=0.05).result()["permissionDecision"] == "deny"
    assert not office.plane.questions.list_pending(conversation_id=f"claude/{event['session_id']}")


def refunding(event, amount):
    return event | {
        "tool_name": "refund",
        "tool_input": {"order": event["session_id"], "amount": amount},
    }


@pytest.mark.parametrize("caller", [{}, {"agent_id": "a1", "agent_type": "clerk"}])
def test_a_rules_file_allows_and_denies_without_asking(start, office, event, tmp_path, caller):
    rules = refund_rules.load(tmp_path)
    assert start(refunding(event | caller, 5), approve=rules).result() == {}
    denial = start(refunding(event | caller, 5000), approve=rules).result()
    assert (denial["permissionDecision"], denial["permissionDecisionReason"]) == ("deny", DENIED)
    assert office.open(event["session_id"]) == []


@pytest.mark.parametrize(("amount", "why", "responders"), ASKED)
def test_the_approver_learns_why_and_the_model_learns_their_reason(
    start, office, event, tmp_path, amount, why, responders
):
    hook = start(refunding(event, amount), approve=refund_rules.load(tmp_path))
    prompt = office.decide(event["session_id"], Decision.approve(reason=REASON), responder=BOSS)
    assert prompt.context.summary.startswith(f"Why it asks: {why}")
    assert prompt.responders == responders
    output = hook.result()
    assert (output["permissionDecision"], output["additionalContext"]) == ("allow", NOTE)


def test_the_hosts_folder_does_not_pass_for_the_agents_project(
    office, event, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    (tmp_path / "rules.toml").write_text(STARTER)
    write = {"tool_name": "Write", "tool_input": {"file_path": str(tmp_path / "app.py")}}

    def decision(cwd, **project):
        hooks = approval_hooks(office.worker, approve=load_rules("rules.toml", **project))
        return asyncio.run(fire(hooks, event | write | {"cwd": str(cwd)}))

    assert (
        "give that folder to load_rules" in decision(tmp_path / "agent")["permissionDecisionReason"]
    )
    assert decision(tmp_path) == decision(tmp_path / "agent", project=tmp_path) == {}
