"""Bad input gets the fitting Connect code, changes nothing, and is never a 500."""

import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from answerseal.dialer import ApprovalDialer, CallError, QuestionDialer
from answerseal.server import App
from answerseal.server._app import QUESTION_BYTES
from answerseal.service import ControlPlane
from tests.server.test_access import RPCS
from tests.service.helpers import IDS, prompt_at, refused
from tests.support.servers import hosted, until


@pytest.fixture
def approval(site, at, call):
    site.worker.request_approval(at, call, allow_edits=True)
    token = prompt_at(site.plane.approvals, at).token
    yield {"occurrence": at.to_dict(), "token": token, "decision": {"approve": {}}}
    assert site.worker.get_approval(at).status == "pending"


@pytest.fixture
def reply(site, question):
    at = site.worker.ask([question], **IDS)[0].occurrence
    token = prompt_at(site.plane.questions, at).token
    yield {"occurrence": at.to_dict(), "token": token, "answer": {"select": {"indices": [0]}}}
    assert site.worker.get_answer(at).status == "pending"


def test_a_bad_decision_is_an_invalid_argument(site, approval):
    decisions = [
        None,
        {},
        "false",
        1,
        {"approve": None},
        {"approve": False},
        {"approve": 1},
        {"verdict": 1},
    ]
    decisions += [
        {"approve": {}, "deny": {}},
        {"approve": {"args": {"amount": 1}}},
        {"timedOut": {}},
    ]
    decisions += [
        {"approve": {"argsJson": text}} for text in ("", "[]", '{"a":1,"a":2}', '{"a":NaN}')
    ]
    decisions += [{"deny": {}, "reason": "x" * 70_000}, {"deny": {}, "reason": "\ud800"}]
    changes = [{"decision": decision} for decision in decisions]
    changes += [{"occurrence": None}, {"occurrence": {}}, {"token": None}, {"token": "x" * 300_000}]
    for change in changes:
        status, error = site.rpc("ApprovalService/Respond", approval | change)
        assert (status, error["code"]) == (400, "invalid_argument"), str(change)[:80]


def test_an_option_left_out_is_never_option_zero(site, reply):
    indices = [[], [2], [0, 0], [-1], [True], [None], [0.5], [2**32], [0] * 1000]
    for answer in [
        None,
        {},
        {"select": {}},
        {"write": ""},
        *({"select": {"indices": i}} for i in indices),
    ]:
        status, error = site.rpc("QuestionService/Respond", reply | {"answer": answer})
        assert (status, error["code"]) == (400, "invalid_argument"), answer


def test_an_empty_protobuf_message_is_no_decision(site, approval):
    status, error = site.rpc(
        "ApprovalService/Respond", b"", headers={"Content-Type": "application/proto"}
    )
    assert (status, error["message"]) == (400, "invalid_input: occurrence: is missing")


def test_an_expired_token_has_its_own_codes(site, reply, clock):
    clock.now += 900
    _, error = site.rpc("QuestionService/Respond", reply)
    assert (error["code"], error["message"][:8]) == ("failed_precondition", "expired:")
    assert error["details"][0]["type"] == "answerseal.v1.ErrorInfo"


def test_a_body_past_the_limit_is_refused_however_it_comes(site, reply):
    padded = json.dumps(reply).encode() + b" " * QUESTION_BYTES
    for body, headers in [
        (b"", {"Content-Length": str(len(padded))}),
        (iter([padded]), {}),
        (gzip.compress(padded), {"Content-Encoding": "gzip"}),
    ]:
        status, error = site.rpc("QuestionService/Respond", body, headers=headers)
        assert (status, error["code"]) == (429, "resource_exhausted")


def test_gzip_is_read_as_one_whole_member(site):
    whole, zipped = gzip.compress(b"{}"), {"Content-Encoding": "gzip"}
    for status, body in [
        (200, whole),
        (400, whole[:-3]),
        (400, whole + gzip.compress(b"") * 50_000),
        (400, b"no"),
    ]:
        assert site.rpc("QuestionService/ListPending", body, headers=zipped)[0] == status


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Odd": b"\xff\xfe"},
        {"Connect-Timeout-Ms": "soon"},
        {"Connect-Timeout-Ms": "9" * 50},
        {"Connect-Protocol-Version": "7"},
        {"Content-Type": "application/grpc"},
        {"Content-Type": "application/grpc-web+proto"},
        {"Content-Type": "application/connect+json"},
        {"Content-Type": ""},
        {"Accept-Encoding": ";;,q=x"},
    ],
)
def test_odd_headers_are_no_server_error(site, headers):
    for method in ("POST", "GET", "PUT"):
        for name in ("ListPending", "Watch"):
            sent = {"Content-Type": "application/json", "Authorization": f"Bearer {site.bearer}"}
            response = site.send(
                method, f"/answerseal.v1.QuestionService/{name}", b"{}", sent | headers
            )
            assert response.status < 500


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["select", "indices", "index", "tenantId"]), inner)
    ),
    max_leaves=4,
)
names = st.sampled_from(
    ["occurrence", "token", "answer", "pageToken", "pageSize", "conversationId", "responder"]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    rpc=st.sampled_from([rpc for rpc in RPCS if "Watch" not in rpc]),
    body=st.binary() | st.dictionaries(names, values, max_size=2),
)
def test_arbitrary_bodies_are_no_server_error(site, rpc, body):
    headers = {"Content-Type": "application/proto"} if isinstance(body, bytes) else {}
    assert site.rpc(rpc.removeprefix("answerseal.v1."), body, headers=headers)[0] < 500


@pytest.mark.parametrize("depth", [20, 900, 9000, 500_000])
def test_deep_nesting_is_refused_and_the_server_lives(site, depth):
    assert site.rpc("QuestionService/Respond", b"[" * depth + b"]" * depth)[0] == 400
    groups, binary = b"\x7b" * (depth + 100), {"Content-Type": "application/proto"}
    assert site.rpc("QuestionService/Respond", groups, headers=binary)[0] == 400


def test_a_request_with_two_readings_is_refused(site, approval):
    twice = '{"decision": {"deny": {}}, ' + json.dumps(approval)[1:]
    assert "duplicate" in site.rpc("ApprovalService/Respond", twice)[1]["message"]
    both = approval | {"decision": {"deny": {}, "approve": {}}}
    assert "only one" in site.rpc("ApprovalService/Respond", both)[1]["message"]
    spelt = approval | {"decision": {"approve": {"argsJson": "{}", "args_json": '{"a": 1}'}}}
    assert "spellings" in site.rpc("ApprovalService/Respond", spelt)[1]["message"]


@pytest.mark.parametrize("flood", ["0", "{}", '""', "[]", '"\\\\"'])
def test_a_flood_of_members_is_refused_unparsed(site, flood, monkeypatch):
    monkeypatch.setattr("answerseal.server._bodies.parse_document", None)
    body = '{"token": [' + ",".join([flood] * 100_000) + "]}"
    assert "more members" in site.rpc("ApprovalService/Respond", body)[1]["message"]


def test_structure_inside_a_string_is_only_text(site, at, call):
    site.worker.request_approval(at, call, allow_edits=True)
    args = {"rows": [{"path": "C:\\", "quote": '"'}] * 5000}
    message = {
        "occurrence": at.to_dict(),
        "token": prompt_at(site.plane.approvals, at).token,
        "decision": {"approve": {"argsJson": json.dumps(args)}},
    }
    assert site.rpc("ApprovalService/Respond", json.dumps(message, indent=500))[0] == 200
    assert site.worker.get_approval(at).call.args == args


def test_a_misfit_member_is_named_and_no_value_is_quoted(site):
    for body, named in ('{"tokn": "secret"}', "tokn"), ('{"pageSize": "secret"}', "page_size"):
        message = site.rpc("QuestionService/ListPending", body)[1]["message"]
        assert message.startswith("invalid_input")
        assert named in message
        assert "secret" not in message


def test_a_failing_hook_is_unavailable_and_its_message_stays_private(
    site, signer, approval, caplog
):
    def authorize(*_):
        raise RuntimeError("ldap://admin:hunter2@directory")

    with hosted(App(ControlPlane(site.store, signer, authorize=authorize))) as url:
        status, error = site.rpc("ApprovalService/Respond", approval, url=url)
    assert (status, error["code"]) == (503, "unavailable")
    assert "RuntimeError" in caplog.text
    assert "hunter2" not in caplog.text + str(error)


def test_streams_are_bounded_for_each_edge_across_both_services(site, reply, approval):
    with (
        QuestionDialer(site.url, bearer=site.bearer) as questions,
        ApprovalDialer(site.url, bearer=site.bearer) as approvals,
        QuestionDialer(site.url, bearer=site.edges.add("other")) as other,
    ):
        streams = [
            dialer.watch(conversation_id=None) for dialer in (questions, questions, approvals)
        ]
        for stream in streams:
            next(stream)
        with refused("too_many_streams", CallError):
            next(approvals.watch(conversation_id=None))
        assert next(other.watch(conversation_id=None)).is_open
        streams[0].close()
        until(lambda: site.app._streams._watching["bot"] == 2)
        assert next(approvals.watch(conversation_id=None)).is_open
