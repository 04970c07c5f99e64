"""Values and results in Pydantic models and FastAPI routes."""

import json
import subprocess
import sys
from typing import Any

import jsonschema
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError, create_model

from answerseal import (
    Answer,
    Decision,
    Option,
    Prompt,
    Question,
    Reply,
    ToolCall,
    VerifiedApproval,
)
from answerseal._model.value import MappedValue, Value
from answerseal.policy import Approver, Policy
from answerseal.service import RequestContext, Resume
from tests.format.forge import AT, CALL, PASSKEY, QUESTION, SCOPE, WHO, Parties, invalid
from tests.model.test_json_forms import KINDS

LARGE_ID = ToolCall("refund", {"order": 2**64 + 1})
EDIT = Decision.approve(args=LARGE_ID.args)
ADA = Approver("ada", passkeys=[PASSKEY], vouched=[(Parties().edge_key, WHO)])
EXAMPLES = [
    *(AT, Option("a"), QUESTION, Answer.select(0), LARGE_ID, EDIT, WHO, SCOPE),
    Prompt(occurrence=AT, call=LARGE_ID, token="t"),
    Reply(occurrence=AT, token="t", decision=EDIT, responder=WHO, assertion="a"),
    *(PASSKEY, ADA, Policy([ADA], 1), RequestContext("Why"), Resume("1", "run")),
]
each_example = pytest.mark.parametrize("value", EXAMPLES, ids=lambda value: type(value).__name__)


def client_for(kind):
    """Routes that take `kind` as a body and as a field, and keep what they were given."""
    app, body = FastAPI(), create_model("Body", value=kind)
    app.state.taken = []

    @app.post("/body")
    def whole(value: kind) -> kind:
        app.state.taken.append(value)
        return value

    @app.post("/field")
    def field(given: body) -> body:
        app.state.taken.append(given.value)
        return given

    return TestClient(app)


def test_every_kind_of_value_has_an_example():
    kinds = {*Value.__subclasses__(), *MappedValue.__subclasses__()} - {MappedValue}
    assert kinds == set(map(type, EXAMPLES))


@each_example
def test_a_route_is_given_the_real_value_and_returns_its_json_form(value):
    client, data = client_for(type(value)), value.to_dict()
    assert client.post("/body", json=data).json() == data
    assert client.post("/field", json={"value": data}).json() == {"value": data}
    for taken in client.app.state.taken:
        assert taken == value
        assert vars(taken).keys() == vars(value).keys()


@each_example
def test_a_route_returns_one_spelling_however_it_is_annotated(value):
    app = FastAPI()
    app.get("/bare")(lambda: value)
    app.get("/nested")(lambda: {"all": [value]})
    app.get("/any", response_model=dict[str, Any])(lambda: {"all": [value]})
    client, data = TestClient(app), value.to_dict()
    assert client.get("/bare").json() == data
    assert client.get("/nested").json() == client.get("/any").json() == {"all": [data]}


@each_example
def test_the_schema_has_the_values_members_and_a_name_in_openapi(value):
    kind = type(value)
    for mode in "validation", "serialization":
        schema = TypeAdapter(kind).json_schema(mode=mode)
        jsonschema.validate(value.to_dict(), schema)
        assert schema["properties"].keys() == value.to_dict().keys()
        assert (schema["title"], schema["required"]) == (kind.__name__, list(kind._required))
    names = client_for(kind).get("/openapi.json").json()["components"]["schemas"]
    assert kind.__name__ in {name.split("-")[0] for name in names}


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_whatever_is_written_fits_the_schema(kind, data):
    adapter, value = TypeAdapter(kind), data.draw(KINDS[kind])
    written = json.loads(adapter.dump_json(adapter.validate_python(value)))
    assert written == value.to_dict()
    assert jsonschema.Draft202012Validator(adapter.json_schema(mode="serialization")).is_valid(
        written
    )


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        (ToolCall, '{"name": "x", "args": "not json"}', "args: "),
        (ToolCall, '{"name": "x", "args_json": "{}"}', 'unknown member "args_json"'),
        (ToolCall, '{"name": "x", "args": {"a": NaN}}', "args.a: "),
        (ToolCall, '{"name": "\\ud83d", "args": "{}"}', "lone surrogate"),
        (ToolCall, '{"{cause}\\ud83d": 1}', "unknown member"),
        (ToolCall, "[]", "must be an object"),
        (Question, '{"prompt": "Go?", "default": 3}', "default: "),
        (Answer, '{"state": "timed_out"}', "only the server"),
        (Decision, '{"verdict": "cancelled"}', "only the server"),
        (VerifiedApproval, "{}", "never read from JSON"),
    ],
)
def test_a_bad_body_gives_422_and_its_cause(kind, body, cause):
    client, headers = client_for(kind), {"content-type": "application/json"}
    for path, content, place in ("/body", body, []), ("/field", f'{{"value": {body}}}', ["value"]):
        response = client.post(path, content=content, headers=headers)
        assert response.status_code == 422
        [error] = response.json()["detail"]
        assert cause in error["msg"]
        assert error["loc"] == ["body", *place]
    assert not client.app.state.taken


def test_a_body_that_is_not_labelled_as_json_is_told_so():
    response = client_for(Reply).post("/body", content="{}", headers={"content-type": "text/plain"})
    assert "Content-Type: application/json" in response.json()["detail"][0]["msg"]


def test_the_input_schema_offers_no_state_of_the_servers():
    assert "timed_out" not in json.dumps(TypeAdapter(Reply).json_schema())


def test_arguments_given_as_an_object_keep_their_digits():
    text = json.dumps({"name": "refund", "args": LARGE_ID.args})
    assert TypeAdapter(ToolCall).validate_json(text) == LARGE_ID
    assert client_for(ToolCall).post("/body", json=json.loads(text)).json() == LARGE_ID.to_dict()


def test_a_refusal_does_not_repeat_the_token():
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(Reply).validate_python({"token": "SECRET"})
    assert "SECRET" not in f"{caught.value} {caught.value.errors()}"


def test_a_result_is_written_without_its_record():
    parties = Parties()
    result = parties.verifier.verify_approval(parties.sign("approval"), AT, CALL)
    app = FastAPI()
    app.get("/", response_model=VerifiedApproval)(lambda: result)
    assert TestClient(app).get("/").json() == result.to_dict()
    assert TestClient(app).get("/openapi.json").status_code == 200


def test_a_whole_call_is_not_taken_for_its_arguments():
    with invalid("args", "not ToolCall"):
        Decision.approve(args=CALL)


def test_values_work_without_pydantic():
    program = """
import inspect, sys
sys.modules["pydantic"] = None
from answerseal import ToolCall
inspect.getmembers(ToolCall("x", {}))
print([name for name in sys.modules if "pydantic" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['pydantic']\n"
