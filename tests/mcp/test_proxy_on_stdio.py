"""The proxy before a server that it starts, spoken to in bytes."""

import json
import os
import signal

import pytest

from answerseal._gate.steps import UNKNOWN
from tests.mcp.wire import DONE, PARROT, call, proxied, told
from tests.support.servers import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def line(office):
    with proxied(office, "--", *PARROT, office.folder / "heard") as line:
        line.greet()
        yield line


def approved(office, line, order, **more):
    line.send(call(1, order=order, **more))
    return office.decide(order)


@pytest.mark.parametrize(
    "value",
    ['"\\ud83d"', "NaN", "1e400", "[" * 250 + "]" * 250, "[" * 5000 + "]" * 5000],
    ids=["half-an-emoji", "NaN", "1e400", "deep", "deeper"],
)
def test_an_approved_calls_result_arrives_and_is_stored_as_it_came(office, line, order, value):
    result = f'{{"content": [], "structuredContent": {{"v": {value}}}}}'
    prompt = approved(office, line, order, say=[f'{{"result":{result},"id":ID}}'])
    assert line.read() == f'{{"jsonrpc":"2.0","id":1,"result":{result}}}'
    assert office.worker.get_approval(prompt.occurrence).result == {"result": result}


@pytest.mark.parametrize("reply", ['"result":null', '"error":{"code":1,"data":1e400}'])
def test_a_null_result_or_an_odd_error_arrives_too(office, line, order, reply):
    approved(office, line, order, say=[f'{{"id":ID,{reply}}}'])
    assert line.read() == f'{{"jsonrpc":"2.0","id":1,{reply}}}'


def test_each_request_of_a_batch_gets_an_error(line):
    replies = json.loads(line.ask(f'[{call(7)},{{"method":"x"}},{call("b")}]'))
    assert [each["id"] for each in replies] == [7, "b"]
    assert "one JSON-RPC message at a time" in replies[0]["error"]["message"]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (call(9, "look_up").replace('"name"', '"name":"refund","name"'), "'name' twice"),
        (call(9, "look_up").replace('"params"', '"Params":{},"params"'), "write 'params'"),
        ('{"id":9,"method":"tools/call","method":"ping"}', "'method' twice"),
        ('{"id":9,"method":"ping","Method":"tools/call"}', "write 'method'"),
        ('{"id":9,"method":["tools/call"]}', "must be a string"),
        (call(9).replace("tools/call", "Tools/Call"), "must be spelt"),
        (call(9, ["refund"]), "as a string"),
        (call(9, amount=1, Amount=2), "repeat a name"),
        (call(9, a={"b": 1, "c": 2}).replace('"c"', '"b"'), "repeat a name"),
        (call(9, "look_up", v="V").replace('"V"', "[" * 5000 + "]" * 5000), "nested too deeply"),
    ],
    ids=range(10),
)
def test_a_message_that_a_server_could_read_otherwise_is_refused(office, line, sent, cause):
    reply = json.loads(line.ask(sent))
    assert (reply["id"], cause in reply["error"]["message"]) == (9, True)
    assert sent.encode() not in (office.folder / "heard").read_bytes()


def test_a_carriage_return_hides_no_call_from_a_reader_of_lines(office, line):
    line.ask(
        f'{{"id":1,"method":"ping","params":{{"say":[{json.dumps(DONE)}],"x":\r{call(2)}\r}}}}'
    )
    assert b"\r" not in (office.folder / "heard").read_bytes()


def test_approvers_see_the_name_that_the_server_gives_as_its_word(office, line, order):
    agent = approved(office, line, order).context.agent
    assert agent == f'"shop", by its own word ({os.path.basename(PARROT[0])})'
    line.read()


def test_a_server_that_replies_and_exits_has_its_reply_delivered_and_stored(
    office, order, tmp_path
):
    with proxied(office, "--", *PARROT, tmp_path / "heard") as line:
        line.send(call("waits", order=order + "-other"))
        office.prompt(order + "-other")
        line.send(call(1, mark=order + "-this", then="exit"))
        prompt = office.decide(order + "-this")
        replies = {reply["id"]: reply for reply in map(json.loads, iter(line.read, None))}
        assert line.process.wait(30) == 1
    assert replies[1]["result"] == {"content": []}
    assert "has ended" in replies["waits"]["error"]["message"]
    assert office.worker.get_approval(prompt.occurrence).has_result


def test_a_server_that_dies_in_a_tool_leaves_its_outcome_unknown(office, order, tmp_path):
    with proxied(office, "--", *PARROT, tmp_path / "heard") as line:
        approved(office, line, order, say=[], then="exit")
        assert told(line.read()).startswith(UNKNOWN)


def test_a_call_that_comes_just_before_the_end_of_input_is_answered(office, tmp_path):
    with proxied(office, "--", *PARROT, tmp_path / "heard") as line:
        line.send(call(1, "look_up"))
        line.process.stdin.close()
        assert (line.read(), line.process.wait(30)) == (DONE.replace("ID", "1"), 0)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, None])
def test_a_server_that_outlives_its_input_ends_with_the_proxy(office, tmp_path, ending):
    def is_gone():
        try:
            return os.kill(int((tmp_path / "heard.pid").read_text()), 0)
        except ProcessLookupError:
            return True

    with proxied(office, "--", *PARROT, tmp_path / "heard") as line:
        line.ask(call(1, "look_up", then="stay"))
        line.process.send_signal(ending) if ending else line.process.stdin.close()
        assert line.process.wait(30) == 0
    assert until(is_gone, 5)


def test_an_approval_is_for_one_environment_whatever_changes_at_each_start(office, order, tmp_path):
    def reply(**environment):
        flags = "--wait", 0, "--volatile", "RUN", "--", *PARROT, tmp_path / "heard"
        with proxied(office, *flags, **environment) as line:
            return line.ask(call(1, order=order))

    assert "Not run yet" in reply(DB="staging", RUN="1", SHLVL="1", SSH_AUTH_SOCK="a")
    office.decide(order)
    assert "Not run yet" in reply(DB="production", RUN="1", SHLVL="1", SSH_AUTH_SOCK="a")
    assert reply(DB="staging", RUN="2", SHLVL="2", SSH_AUTH_SOCK="b") == DONE.replace("ID", "1")


def test_the_end_of_a_server_is_seen_though_its_child_holds_its_output(office, tmp_path):
    shell = "sh", "-c", 'sleep 600 & exec "$@"', "sh"
    with proxied(office, "--", *shell, *PARROT, tmp_path / "heard") as line:
        assert "has ended" in line.ask(call(1, "look_up", say=[], then="exit"))
        assert line.process.wait(30) == 1


def test_a_fault_of_the_proxys_own_still_gives_a_reply(line):
    deep = '{"a":' * 600 + "1" + "}" * 600
    meta = f'"_meta":{{"io.modelcontextprotocol/clientCapabilities":{deep}}},'
    assert json.loads(line.ask(call(5).replace('"name"', meta + '"name"')))["id"] == 5


def test_a_string_that_is_left_open_beyond_deep_nesting_is_refused(line):
    assert "nested too deeply" in line.ask('{"a":' + "[" * 20_000 + '"' + '\\"' * 500_000)
