import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

from answerseal import Decision, KeySet
from answerseal.dialer import ApprovalDialer
from answerseal.server import App
from tests.service.helpers import at_once, place
from tests.support import ROOT
from tests.support.servers import hosted, until


def test_the_public_keys_are_served_with_caching_and_follow_the_keyring(site, keyring):
    response = site.send("GET", "/.well-known/jwks.json")
    assert KeySet.parse(response.body) == keyring.public_keys()
    assert "max-age" in response.getheader("Cache-Control")
    unchanged = {"If-None-Match": response.getheader("ETag")}
    assert site.send("GET", "/.well-known/jwks.json", headers=unchanged).status == 304
    keyring.stage()
    assert (
        len(KeySet.parse(site.send("GET", "/.well-known/jwks.json", headers=unchanged).body).kids)
        == 2
    )
    assert site.send("POST", "/.well-known/jwks.json").status == 405


def test_a_page_of_another_origin_may_read_the_public_keys_and_nothing_else(site):
    origin = {"Origin": "https://edge.example"}
    first = site.send("GET", "/.well-known/jwks.json", headers=origin)
    unchanged = origin | {"If-None-Match": first.getheader("ETag")}
    for response in first, site.send("GET", "/.well-known/jwks.json", headers=unchanged):
        assert response.getheader("Access-Control-Allow-Origin") == "*"
        assert "age" in response.getheader("Access-Control-Expose-Headers")
    for method, path in ("GET", "/livez"), ("POST", "/answerseal.v1.Approvals/Respond"):
        assert not site.send(method, path, headers=origin).getheader("Access-Control-Allow-Origin")


def test_health_follows_the_store(site):
    assert json.loads(site.send("GET", "/healthz").body) == {"status": "ok"}
    site.store.close()
    assert site.send("GET", "/healthz").status == 503


def test_listing_is_paged(site, call):
    for n in range(5):
        site.worker.request_approval(place(str(n)), call)
    pages, request = [], {"pageSize": 2}
    while request.get("pageToken") != "":
        page = site.rpc("ApprovalService/ListPending", request)[1]
        pages.append([prompt["occurrence"]["callId"] for prompt in page["prompts"]])
        request["pageToken"] = page.get("nextPageToken", "")
    assert pages == [["0", "1"], ["2", "3"], ["4"]]


def test_it_mounts_beside_a_hosts_routes_and_runs_time_outs_in_its_lifespan(site, clock, at, call):
    app = App(site.plane)
    routes = [Route("/", lambda _: PlainTextResponse("mine")), Mount("/seal", app)]
    site.worker.request_approval(at, call, timeout=60)
    with hosted(Starlette(routes=routes, lifespan=app.lifespan), lifespan="on") as url:
        assert site.send("GET", "/", url=url).body == b"mine"
        assert site.send("GET", "/seal/healthz", url=url).status == 200
        assert site.send("POST", "/seal/answerseal.v1.ApprovalService/Find", url=url).status == 401
        with ApprovalDialer(f"{url}/seal/", bearer=site.bearer) as dialer:
            assert len(dialer.list_pending(conversation_id="c1")) == 1
        clock.now += 60
        until(lambda: site.worker.get_approval(at).status == "timed_out")


def test_the_generated_code_is_current(tmp_path):
    tools = Path(sys.executable).parent
    subprocess.run(
        [
            tools / "buf",
            "generate",
            "proto/answerseal/v1",
            "--template",
            "proto/buf.gen.yaml",
            "-o",
            tmp_path,
        ],
        cwd=ROOT,
        env=os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
        check=True,
    )
    for name in [
        f"{a}_{b}.py" for a in ("control_plane", "worker", "log") for b in ("pb", "connect")
    ]:
        committed = ROOT / "src/answerseal/_wire/generated" / name
        assert committed.read_text() == (tmp_path / name).read_text(), "run `make proto`"


def test_an_app_whose_host_never_enters_its_lifespan_still_times_requests_out(
    site, clock, at, call
):
    site.worker.request_approval(at, call, timeout=1)
    clock.now += 2
    with hosted(Starlette(routes=[Mount("/seal", App(site.plane))])) as url:
        assert site.send("GET", "/seal/livez", url=url).status == 200
        assert site.worker.wait([at], timeout=30)


def test_one_bad_reply_among_those_that_arrive_together_fails_alone(site, signer, call):
    places = [place(str(n)) for n in range(40)]
    for at in places:
        site.worker.request_approval(at, call)
    with ApprovalDialer(site.url, bearer=site.bearer) as dialer:
        tokens = [signer.mint_approval_token(places[n - n % 2], call) for n in range(40)]
        replies = [
            partial(dialer.respond, *pair)
            for pair in zip(places, [Decision.approve()] * 40, tokens, strict=True)
        ]
        outcomes = at_once(*replies, *replies[:2])
    assert [each.code for each in outcomes[1::2]] == ["wrong_occurrence"] * 21
    assert sorted(each.status for each in outcomes[::2]) == ["already_decided"] + ["recorded"] * 20
