"""The bearer proves an edge, and the token a request. Neither stands for the other."""

import asyncio
import base64
import socket
import time

import pytest

from answerseal import Answer, Decision, InvalidInputError, Responder
from answerseal._wire.generated import control_plane_pb, log_pb, worker_pb
from answerseal.dialer import ApprovalDialer, CallError, QuestionDialer
from answerseal.server import App
from answerseal.service import export_records
from answerseal.signing import EdgeKey, EdgeSigner
from tests.service.helpers import ALICE, IDS, place, prompt_at, refused
from tests.support.servers import hosted
from tests.support.stores import sql

RPCS = [
    f"{service.type_name}/{method.name}"
    for file in (control_plane_pb, worker_pb, log_pb)
    for service in file.desc().services
    for method in service.methods
]


def test_the_descriptors_list_every_service():
    services = {rpc.split("/")[0].removeprefix("answerseal.v1.") for rpc in RPCS}
    assert services == {"QuestionService", "ApprovalService", "WorkerService", "LogService"}


def test_an_edge_a_worker_and_an_auditor_each_reach_only_their_own_rpcs(site):
    bearers = {"edge": site.bearer, "worker": site.worker_bearer}
    bearers["auditor"] = site.workers.add("auditor", log_only=True)
    for rpc in [rpc.removeprefix("answerseal.v1.") for rpc in RPCS]:
        allowed = {"WorkerService": {"worker"}, "LogService": set(bearers)}
        for role, bearer in bearers.items():
            if role in allowed.get(rpc.split("/")[0], {"edge"}):
                assert rpc.endswith("Watch") or site.rpc(rpc, {}, bearer=bearer)[0] in (200, 400)
            else:
                status, reply = site.rpc(rpc, {}, bearer=bearer)
                assert (status, reply["message"].split(":")[0]) == (403, "wrong_role"), rpc


def test_one_roles_secret_is_not_the_others_under_its_prefix(site):
    assert site.rpc("WorkerService/GetRun", {}, bearer="asw_" + site.bearer[4:])[0] == 401
    assert site.rpc("QuestionService/Get", {}, bearer="ase_" + site.worker_bearer[4:])[0] == 401


def elsewhere(message):
    """A request that is well formed, but names the tenant "rival" wherever it can."""
    at = place("a", tenant_id="rival").to_dict()
    sixteen = base64.b64encode(bytes(16)).decode()
    members = {
        "tenant_id": "rival",
        "occurrence": at,
        "occurrences": [at],
        "resume": {"id": "x", "run_id": "r", "tenant_id": "rival"},
        "holder": {"id": sixteen, "lease_seconds": 1},
        "attempt": sixteen,
        "run_id": "r",
        "turn_id": "t",
        "kind": "approval",
        "change": "park",
    }
    if message.name == "UseGrantsRequest":
        members["call"] = {"occurrence": at}
    return {field.name: members[field.name] for field in message.fields if field.name in members}


def test_every_rpc_is_held_to_the_credentials_tenants(site):
    for file, bearer in (
        (control_plane_pb, site.bearer),
        (worker_pb, site.worker_bearer),
        (log_pb, site.bearer),
    ):
        for service in file.desc().services:
            for method in filter(lambda method: method.name != "Watch", service.methods):
                rpc = f"{service.name}/{method.name}"
                status, reply = site.rpc(rpc, elsewhere(method.input), bearer=bearer)
                assert (status, reply["message"].split(":")[0]) == (403, "wrong_tenant"), rpc


@pytest.mark.parametrize("rpc", [*RPCS, "answerseal.v1.Future/Call"])
def test_every_rpc_demands_a_bearer_before_its_body_is_sent(site, rpc):
    for authorization in (
        "",
        "Authorization: Bearer ase_0\r\n",
        f"Authorization: Basic {site.bearer}\r\n",
    ):
        with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), 10) as peer:
            head = f"POST /{rpc} HTTP/1.1\r\nHost: x\r\n{authorization}"
            peer.sendall(
                f"{head}Content-Type: application/json\r\nContent-Length: 9\r\n\r\n".encode()
            )
            assert peer.recv(4096).startswith(b"HTTP/1.1 401")


def test_a_valid_token_with_no_bearer_gets_401(site, at, call):
    site.worker.request_approval(at, call)
    token = prompt_at(site.plane.approvals, at).token
    message = {"occurrence": at.to_dict(), "token": token, "decision": {"approve": {}}}
    assert site.rpc("ApprovalService/Respond", message, bearer=None)[0] == 401
    assert site.rpc("ApprovalService/Respond", message | {"token": ""})[0] == 400
    assert site.worker.get_approval(at).status == "pending"
    assert site.rpc("ApprovalService/Respond", message)[1]["status"] == "STATUS_RECORDED"


@pytest.mark.parametrize("rpc", [rpc for rpc in RPCS if not rpc.endswith("Watch")])
def test_a_call_begun_before_a_revocation_cannot_be_finished_after_it(site, rpc):
    is_workers = "WorkerService" in rpc

    def body():
        yield b"{"
        time.sleep(0.1)
        site.workers.revoke("agent") if is_workers else site.edges.revoke("bot")
        yield b"}"

    bearer = site.worker_bearer if is_workers else site.bearer
    assert site.rpc(rpc.removeprefix("answerseal.v1."), body(), bearer=bearer)[0] == 401


def test_a_secret_is_stored_hashed_and_dies_with_its_streams_on_revocation(site, question):
    assert site.bearer[4:] not in repr(sql(site.store, "SELECT * FROM answerseal_edges"))
    site.worker.ask([question], **IDS)
    with QuestionDialer(site.url, bearer=site.bearer) as dialer:
        stream = dialer.watch(conversation_id=None)
        next(stream)
        site.edges.revoke("bot")
        assert site.rpc("QuestionService/ListPending", {})[0] == 401
        site.worker.ask([question], **IDS | {"call_id": "secret"})
        with refused("unauthenticated", CallError):
            next(stream)
    assert [edge.revoked for edge in site.edges.list()] == [True]
    assert site.rpc("QuestionService/ListPending", {}, bearer=site.edges.add("bot"))[0] == 200
    assert site.rpc("QuestionService/ListPending", {})[0] == 401


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bot", {}),
        ("a b", {}),
        ("x", {"tenants": []}),
        ("x", {"tenants": "acme"}),
        ("x", {"scope": "T01"}),
    ],
)
def test_a_bad_registration_is_refused(site, name, options):
    with pytest.raises(InvalidInputError):
        site.edges.add(name, **options)
    assert len(site.edges.list()) == 1


def test_the_tenant_comes_from_the_credential(site, call):
    ours, theirs = place("a", tenant_id="acme"), place("b", tenant_id="rival")
    for at in (ours, theirs, place("c")):
        site.worker.request_approval(at, call)
    stolen = prompt_at(site.plane.approvals, theirs)
    with ApprovalDialer(site.url, bearer=site.edges.add("acme", tenants=["acme"])) as dialer:
        assert [p.occurrence for p in dialer.list_pending(conversation_id="c1")] == [ours]
        assert next(dialer.watch(conversation_id=None)).occurrence == ours
        assert dialer.find(stolen.token) is dialer.find(stolen.compact_token) is None
        for attempt in (
            lambda: dialer.list_pending(conversation_id="c1", tenant_id="rival"),
            lambda: dialer.list_pending(conversation_id="c1", tenant_id=""),
            lambda: next(dialer.watch(conversation_id=None, tenant_id="rival")),
            lambda: dialer.find(stolen.token, tenant_id="rival"),
            lambda: dialer.respond(theirs, Decision.approve(), stolen.token),
        ):
            with refused("wrong_tenant", CallError):
                attempt()
    with ApprovalDialer(
        site.url, bearer=site.edges.add("both", tenants=["acme", "rival"])
    ) as dialer:
        with refused("invalid_input"):
            dialer.list_pending(conversation_id="c1")
        assert dialer.respond(theirs, Decision.approve(), stolen.token).persisted


def test_an_approvals_responder_needs_the_edges_own_assertion_of_this_decision(
    site, clock, at, call
):
    key, yes = EdgeKey.generate(), Decision.approve()
    bearer = site.edges.add("slack", public_key=key.public_key(), provider="slack", scope="T01")
    site.worker.request_approval(at, call)
    token, vouch = (
        prompt_at(site.plane.approvals, at).token,
        EdgeSigner(key, clock=clock).sign_responder_assertion,
    )
    outsider, good = Responder("slack", "T02", "U1"), vouch(at, call, yes, ALICE)
    stranger = EdgeSigner(EdgeKey.generate(), clock=clock)
    with ApprovalDialer(site.url, bearer=site.bearer) as keyless, refused("assertion_required"):
        keyless.respond(at, yes, token, responder=ALICE, assertion=good)
    with ApprovalDialer(site.url, bearer=bearer) as dialer:
        for code, who, assertion in [
            ("assertion_required", ALICE, None),
            ("invalid_input", None, good),
            ("unknown_key", ALICE, stranger.sign_responder_assertion(at, call, yes, ALICE)),
            ("wrong_request", ALICE, vouch(at, call, Decision.deny(), ALICE)),
            ("wrong_request", Responder("slack", "T01", "U9"), good),
            ("wrong_occurrence", ALICE, vouch(place("other"), call, yes, ALICE)),
            ("wrong_provider", outsider, vouch(at, call, yes, outsider)),
            ("wrong_domain", ALICE, token),
        ]:
            with refused(code, CallError):
                dialer.respond(at, yes, token, responder=who, assertion=assertion)
        assert dialer.respond(at, yes, token, responder=ALICE, assertion=good).persisted
    approval = site.worker.claim(at, call)
    assert (approval.responder, approval.edge_kid) == (ALICE, key.public_key().kid)
    assert [line["assertion"] for line in export_records(site.store)] == [good]


def test_an_answers_responder_is_unsigned_but_within_a_registered_provider(site, question):
    [request] = site.worker.ask([question], **IDS)
    reply = (
        request.occurrence,
        Answer.select(0),
        prompt_at(site.plane.questions, request.occurrence).token,
    )
    with (
        QuestionDialer(site.url, bearer=site.edges.add("web", provider="web")) as dialer,
        refused("wrong_provider"),
    ):
        dialer.respond(*reply, responder=ALICE)
    with QuestionDialer(site.url, bearer=site.bearer) as dialer:
        dialer.respond(*reply, responder=ALICE)
    assert site.worker.get_answer(request.occurrence).answer.responder == ALICE


def test_an_anonymous_server_answers_only_this_machine_by_its_own_name(site):
    app = App(site.plane, allow_anonymous=True)
    with hosted(app) as url:
        for status, headers in [
            (200, {}),
            (401, {"Host": "rebound.example"}),
            (401, {"Forwarded": "for=x"}),
        ]:
            assert (
                site.rpc("QuestionService/ListPending", {}, bearer=None, headers=headers, url=url)[
                    0
                ]
                == status
            )
        # What a web page can send with no preflight.
        plain = {"Content-Type": "text/plain"}
        assert (
            site.rpc("QuestionService/ListPending", {}, bearer=None, headers=plain, url=url)[0]
            == 415
        )

    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": f"/{RPCS[0]}", "client": ("192.0.2.1", 1)}
    asyncio.run(app(scope | {"headers": [(b"host", b"localhost")]}, None, send))
    assert sent[0]["status"] == 401
