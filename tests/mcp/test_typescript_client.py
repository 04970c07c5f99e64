"""The official TypeScript client, through the proxy, before the official servers."""

import contextlib
import json
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest

from answerseal import Decision
from tests.mcp.node import HERE, bare, conforming, listening, oauth, on_a_port, program
from tests.support import ROOT, need
from tests.support.npm import install_packages
from tests.support.servers import command, hosted

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]

EVERYTHING = "node", program("server-everything"), "stdio"
SLOWLY = "trigger-long-running-operation"
DENIAL = Decision.deny(reason="not on a Friday")
SIGN_IN = ["/register", "/authorize", "/token"]


class Client:
    """node/client.mjs. `start` and `result` are apart, so that a test can decide meanwhile."""

    def __init__(self, process):
        self.process = process

    def start(self, method, **params):
        print(json.dumps([method, params]), file=self.process.stdin, flush=True)

    def waits(self):
        """Whether the next thing to come is a report of progress, and not the reply."""
        return self.process.stdout.readline() == "progress\n"

    def reply(self):
        self.last = json.loads(next(line for line in self.process.stdout if line != "progress\n"))
        return self.last

    def result(self):
        assert "error" not in self.reply(), self.last["error"]
        return self.last["result"]

    def ask(self, method, **params):
        self.start(method, **params)
        return self.result()


@contextlib.contextmanager
def started(office, *target):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    arguments, environment = ["node", HERE / "client.mjs", *target], office.environment()
    with subprocess.Popen(arguments, env=environment | bare(office.folder), **options) as process:
        try:
            yield Client(process)
        finally:
            try:
                process.communicate(timeout=10)  # At the end of its input, it stops its server.
            finally:
                process.kill()


@contextlib.contextmanager
def connected(office, *target):
    with started(office, *target) as client:
        client.ask("connect")
        client.ask("listTools")  # From now on, it holds results to the tools' output schemas.
        yield client


def text(result):
    return "\n".join(block["text"] for block in result["content"])


def shown(result):
    """What the model gets from a client that prefers structured content."""
    structured = result.get("structuredContent")
    return text(result) if structured is None else json.dumps(structured)


@pytest.fixture(scope="module", autouse=True)
def packages():
    need(shutil.which("node"), "Node")
    install_packages(HERE)


@pytest.fixture(autouse=True)
def nothing_left_open(office):
    yield
    for prompt in office.open():
        office.plane.approvals.respond(prompt.occurrence, Decision.deny(), prompt.token)


# server-everything, by each of the proxy's three routes


@pytest.fixture(scope="module")
def url(office):
    with listening(["node", HERE / "everything.mjs"], bare(office.folder)) as url:
        yield url


@pytest.fixture(scope="module", params=["command", "url", "port"])
def route(request):
    return request.param


@contextlib.contextmanager
def through(route, office, url, *tools):
    flags = ["--allow-edits", "--caller", route, *(f"--approve={tool}" for tool in tools)]
    if route == "port":
        with on_a_port(office, url, *flags) as proxy, connected(office, proxy) as client:
            yield client
    else:
        server = ("--url", url) if route == "url" else ("--", *EVERYTHING)
        with connected(office, *command("mcp-proxy", *flags, *server)) as client:
            yield client


@pytest.fixture(scope="module")
def guarded(route, office, url):
    tools = "get-sum", "get-structured-content", "simulate-research-query", SLOWLY
    with through(route, office, url, *tools) as client:
        yield client


def tour(client):
    def call(name, **arguments):
        result = client.ask("callTool", name=name, arguments=arguments)
        return result, [(each["progress"], each["total"]) for each in client.last["progress"]]

    lists = "listTools", "listResources", "listResourceTemplates", "listPrompts"
    greeting = "getServerVersion", "getServerCapabilities", "getInstructions"
    return {method: client.ask(method) for method in (*lists, *greeting)} | {
        "resource": client.ask("readResource", uri="demo://resource/static/document/features.md"),
        "prompt": client.ask("getPrompt", name="args-prompt", arguments={"city": "Zürich"}),
        "image": call("get-tiny-image"),
        "structured": call("get-structured-content", location="Chicago"),
        "invalid": call("echo"),
        "progress": call(SLOWLY, duration=0.15, steps=3),
        "sampling": call("trigger-sampling-request", prompt="Hello"),
        "elicitation": call("trigger-elicitation-request"),
    }


@pytest.fixture(scope="module")
def direct(office, url):
    with connected(office, url) as client:
        seen = tour(client)
    assert seen["progress"][1] == [(1, 3), (2, 3), (3, 3)]
    assert "a sampled reply" in text(seen["sampling"][0])
    assert "Ann Elicited" in text(seen["elicitation"][0])
    return seen


def test_what_is_not_chosen_is_the_same_as_without_the_proxy(route, office, url, direct):
    with through(route, office, url, "get-sum") as client:
        assert tour(client) == direct


def test_a_chosen_call_gets_its_result_or_the_reason_of_its_denial(guarded, office):
    guarded.start("callTool", name="get-sum", arguments={"a": 2, "b": 3})
    office.decide()
    assert guarded.result() == {"content": [{"type": "text", "text": "The sum of 2 and 3 is 5."}]}
    guarded.start("callTool", name="get-sum", arguments={"a": 2, "b": 3})
    office.decide(decision=DENIAL)
    result = guarded.result()
    assert result["isError"]
    assert DENIAL.reason in text(result)


def assert_progress_rises(client, office, name, **arguments):
    client.start("callTool", name=name, arguments=arguments)
    assert client.waits()
    office.decide()
    assert not client.result().get("isError")
    values = [each["progress"] for each in client.last["progress"]]
    assert len(values) >= 3
    assert all(earlier < later for earlier, later in pairwise(values)), values


def test_progress_only_rises_on_a_chosen_call(guarded, office):
    assert_progress_rises(guarded, office, SLOWLY, duration=0.15, steps=3)


def test_progress_only_rises_when_the_tool_counts_from_zero(office):
    tool = "test_tool_with_progress"
    with (
        hosted(conforming.app(), lifespan="on") as address,
        through("url", office, f"{address}/mcp", tool) as client,
    ):
        assert_progress_rises(client, office, tool)


def test_an_approved_task_runs_to_its_result(office, url):
    with through("url", office, url, "simulate-research-query") as client:
        client.start("callAsTask", name="simulate-research-query", arguments={"topic": "otters"})
        office.decide()
        assert "Research Report: otters" in text(client.result())


def test_the_reason_of_a_denied_task_reaches_the_client(guarded, office):
    guarded.start("callAsTask", name="simulate-research-query", arguments={"topic": "seals"})
    office.decide(decision=DENIAL)
    assert DENIAL.reason in guarded.reply()["error"]


def test_an_edit_is_shown_when_the_output_schema_allows_no_other_member(guarded, office):
    guarded.start("callTool", name="get-structured-content", arguments={"location": "New York"})
    office.decide(decision=Decision.approve(args={"location": "Chicago"}))
    result = guarded.result()
    assert "drizzle" in shown(result)
    assert "Chicago" in shown(result)  # The server's own result does not name the city.
    assert result["isError"]


def test_an_edit_is_shown_when_the_output_schema_allows_another_member(office, ledger, order):
    server = sys.executable, ROOT / "tests/mcp/shop.py", ledger
    proxy = command("mcp-proxy", "--approve", "refund", "--allow-edits", "--", *server)
    with connected(office, *proxy) as client:
        client.start("callTool", name="refund", arguments={"order": "first", "amount": 100})
        office.decide(decision=Decision.approve(args={"order": order, "amount": 60}))
        result = client.result()
    assert not result.get("isError")
    assert result["structuredContent"]["result"] == "refunded 60"
    assert order in shown(result)  # The server's own result does not name the order.


# server-filesystem


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def files(office, folder):
    flags = "--approve", "edit_file", "--approve", "write_file", "--allow-edits"
    proxy = command("mcp-proxy", *flags, "--", "node", program("server-filesystem"), folder)
    with connected(office, *proxy) as client:
        yield client


def test_files_are_read_as_without_the_proxy(files, office, folder):
    (path := folder / "read.txt").write_text("Grüße\n" * 50_000, "utf-8")
    call = {"name": "read_text_file", "arguments": {"path": str(path)}}
    result = files.ask("callTool", **call)
    assert text(result) == path.read_text("utf-8")
    with connected(office, "node", program("server-filesystem"), folder) as direct:
        assert direct.ask("callTool", **call) == result
        assert direct.ask("listTools") == files.ask("listTools")


@pytest.mark.parametrize(
    ("decision", "after"), [(Decision.approve(), "runs: +"), (DENIAL, "runs: ")], ids=["yes", "no"]
)
def test_a_file_changes_once_and_only_when_approved(files, office, folder, order, decision, after):
    (path := folder / order).write_text("runs: ")
    edits = [{"oldText": "runs: ", "newText": "runs: +"}]
    files.start("callTool", name="edit_file", arguments={"path": str(path), "edits": edits})
    office.prompt(order)
    assert files.waits()
    assert path.read_text() == "runs: "
    office.decide(order, decision)
    assert files.result().get("isError", False) == (decision is DENIAL)
    assert (path.read_text(), office.open()) == (after, [])


def test_an_edited_write_is_made_and_shown(files, office, folder, order):
    path = folder / order
    files.start("callTool", name="write_file", arguments={"path": str(path), "content": "rude"})
    office.decide(order, Decision.approve(args={"path": str(path), "content": "polite"}))
    result = files.result()
    assert path.read_text() == "polite"
    assert "Successfully wrote" in shown(result)
    assert "polite" in shown(result)


# A server behind OAuth


def test_the_client_signs_in_through_a_port_and_its_call_is_held(office, order):
    refunds = []
    with (
        oauth.protected(refunds) as (issuer, url),
        on_a_port(office, url, "--approve", "refund") as proxy,
        started(office, proxy) as client,
    ):
        client.ask("signIn")
        fetched = client.last["fetched"]
        client.start("callTool", name="refund", arguments={"order": order})
        office.prompt(order)
        assert refunds == []
        office.decide(order)
        assert text(client.result()) == "refunded"
        fetched += client.last["fetched"]
    assert refunds == [order]
    assert list(issuer.resources.values()) == [proxy]
    steps = [address.partition("?")[0].removeprefix(issuer.url) for _, address in fetched]
    assert [step for step in steps if step in SIGN_IN] == SIGN_IN
    assert [each for each in fetched if each[1].startswith(url.removesuffix("mcp"))] == []


def test_on_stdio_a_missing_token_is_named_with_its_remedy(office):
    with (
        oauth.protected([]) as (_, url),
        started(office, *command("mcp-proxy", "--approve", "refund", "--url", url)) as client,
    ):
        client.start("connect")
        error = client.reply()["error"].replace(url, "")  # The port could hold "401".
    assert "401" in error
    assert "--header" in error
