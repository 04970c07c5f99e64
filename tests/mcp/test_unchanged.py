"""Whatever holds no chosen call arrives as it was sent, in both directions."""

import contextlib
import itertools
import json
from types import SimpleNamespace

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from answerseal.integrations._mcp import raw
from tests.mcp.wire import HEADERS, PARROT, WebParrot, proxied
from tests.support.servers import hosted, until

ODD = [
    *("NaN", "-Infinity", "1e400", "1.10", "-0", "1E+2", "9" * 5000, "null", "true"),
    *('"\\ud83d"', '"\\u0041\\/"', '"\u2028é😀"', '{"a":1,"a":2}', "[" * 250 + "]" * 250),
    '{"method":"tools/call","params":{"name":"refund"}}',
]
spaces = st.sampled_from(["", " ", "\t "])
strings = st.text(st.characters(codec="utf-8", exclude_characters="I"), max_size=8).map(json.dumps)


def written(members, space):
    return "{" + space + f"{space},".join(f"{k}:{space}{v}" for k, v in members) + "}"


values = st.recursive(
    st.sampled_from(ODD) | strings,
    lambda inner: (
        st.builds(lambda items: f"[{','.join(items)}]", st.lists(inner, max_size=3))
        | st.builds(written, st.lists(st.tuples(strings, inner), max_size=3), spaces)
    ),
    max_leaves=4,
)
numbers = itertools.count()


@st.composite
def exchanges(draw):
    """A client's message, and the lines with which the server answers it."""

    def message(**members):
        extra = {'"x-more"': draw(values)} if draw(st.booleans()) else {}
        given = {f'"{k}"': v for k, v in {"jsonrpc": '"2.0"', **members}.items()} | extra
        return written(draw(st.permutations(list(given.items()))), draw(spaces))

    name = draw(st.sampled_from(["{}", '"{}"', '"\\u00e9{}"'])).format(next(numbers))
    kind = draw(st.sampled_from(["call", "request", "notification", "response"]))
    if kind == "response":
        return message(id=name, result=draw(values)), []
    if kind == "notification":
        return message(method='"vendor/news"', params=f'{{"v":{draw(values)}}}'), []
    said = [
        message(method='"vendor/news"', params=draw(values)),
        message(id=f'"s{next(numbers)}"', method='"vendor/ask"', params=draw(values)),
    ][: draw(st.integers(0, 2))]
    said.append(message(id=name, **{draw(st.sampled_from(["result", "error"])): draw(values)}))
    script = f'{{"v":{draw(values)},"say":{json.dumps(said)}}}'
    if kind == "request":
        return message(id=name, method='"vendor/new"', params=script), said
    params = f'{{"name":"look_up","arguments":{script}}}'
    return message(id=name, method='"tools\\/call"', params=params), said


@pytest.fixture(scope="module", params=["stdio", "url", "port"])
def route(request, office, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        if request.param == "stdio":
            (file := tmp_path_factory.mktemp("parrot") / "heard").touch()
            flags, heard = ("--", *PARROT, file), lambda: file.read_bytes().split(b"\n")
        else:
            url = stack.enter_context(hosted(server := WebParrot(), interface="asgi3"))
            flags, heard = ("--url", url), lambda: server.heard
        port = ("--port", 0) if request.param == "port" else ()
        line = stack.enter_context(proxied(office, *port, *flags))
        address = port and line.read().split()[-1]
        client = stack.enter_context(httpx2.Client(headers=HEADERS, trust_env=False))

        def exchange(sent, count):
            if port:
                events = client.post(address, content=sent).text.split("\n\n")[:-1]
                return [event.removeprefix("data: ") for event in events]
            line.send(sent)
            return [line.read() for _ in range(count)]

        yield SimpleNamespace(exchange=exchange, heard=heard)


@pytest.mark.slow
@settings(max_examples=150)
@given(exchanges())
def test_traffic_with_no_chosen_call_arrives_unchanged(route, pair):
    sent, said = pair
    assert route.exchange(sent, len(said)) == said
    assert until(lambda: sent.encode() in route.heard())


@given(st.lists(st.tuples(strings, values), max_size=4), spaces)
def test_an_object_splits_into_the_texts_of_its_members(members, space):
    text = written(members, space)
    found = [(name, value.text) for name, value in raw.split(text, any_depth=False)]
    assert found == [(json.loads(name), value) for name, value in members]
    for broken in text[:-1], text + "{}", text[:-1] + ",}", f"[{text}]":
        with pytest.raises(ValueError, match=r"JSON|char"):
            raw.split(broken, any_depth=False)
