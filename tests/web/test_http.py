"""What holds for every route, and the ways in which an inbox can be hosted."""

import re

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from answerseal import InvalidInputError, Question
from answerseal.service import RequestContext
from answerseal.web import Person
from tests.support import ROOT
from tests.web.world import ORIGIN, REFUND, Visitor, client_of, enrolled, who


def test_every_response_forbids_framing_caching_and_foreign_content(world, ann):
    at, stranger = world.request(), Visitor(ann.client)
    paths = "/", "/history", f"/requests/{at.id}", f"/requests/{at.id}/arguments", "/nothing"
    responses = [each.get(path) for path in paths for each in (ann, stranger)]
    responses += ann.post("/sign-in/begin"), ann.send("POST", "/sign-out"), ann.send("PUT", "/")
    for response in responses:
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["x-content-type-options"] == "nosniff"
        assert "max-age" in response.headers["strict-transport-security"]
        assert world.bearer not in response.text


def test_a_mailed_link_shows_a_stranger_nothing_and_opening_it_changes_nothing(world, ann):
    at, stranger = world.request(), Visitor(ann.client)
    for path in "", "/arguments", "/revision":
        response = stranger.get(f"/requests/{at.id}{path}")
        assert response.status_code == 401
        assert "refund" not in response.text
    assert stranger.reply(at, "decide", action="approve").status_code == 401
    assert ann.get(f"/requests/{at.id}/decide?action=approve").status_code == 404
    assert world.plane.approvals.get(at).token not in ann.read(at).html
    assert world.plane.approvals.get(at).is_open


def test_a_post_needs_this_origin_and_the_token_of_this_persons_page(world, ann, bob):
    at = world.request()
    page = ann.read(at)
    body = {"action": "approve", "shown": page.attribute("data-shown")}
    token, bobs = page.attribute("data-token"), bob.read(at).attribute("data-token")
    for headers in [
        {"x-answerseal-page": token},
        {"x-answerseal-page": token, "origin": "null"},
        {"x-answerseal-page": token, "origin": "https://evil.ok.example"},
        {"origin": ORIGIN},
        {"origin": ORIGIN, "x-answerseal-page": bobs},
        {"origin": ORIGIN, "x-answerseal-page": b"\xff"},
    ]:
        for path in f"/requests/{at.id}/decide", "/sign-out", "/sign-in", "/enrol":
            assert ann.send("POST", path, headers, json=body).status_code == 403
    assert world.plane.approvals.get(at).is_open
    right = {"origin": ORIGIN, "x-answerseal-page": token}
    assert ann.send("POST", f"/requests/{at.id}/decide", right, json=body).status_code == 200


def test_a_bad_body_is_refused_with_its_cause(world, ann):
    headers = {"origin": ORIGIN, "x-answerseal-page": ann.read("/").attribute("data-token")}
    path = f"/requests/{world.request().id}/decide"
    for content in b"", b"[]", b"\xff", b"[" * 100_000, b'{"a":1,"a":2}', b'{"shown":"\\ud800"}':
        assert ann.send("POST", path, headers, content=content).status_code == 422
    assert ann.send("POST", path, headers, content=b" " * 2**23).status_code == 413
    assert Visitor(ann.client).post("/sign-in", ticket="A" * 20_000).status_code == 413


def test_only_a_plain_web_address_becomes_a_link(world, ann):
    for link, is_linked in [
        ("https://tickets.example/1?a=b&c='d'", True),
        ("https://bank.example@evil.example/", False),
        ("https://b\u0430nk.example/", False),
        ("https://bank.example\\.evil.example/", False),
    ]:
        page = ann.read(world.request(context=RequestContext(link=link)))
        assert (link in [found.get("href") for _, found in page.elements]) == is_linked
        assert is_linked or link in page.text.replace("mixed scripts", "")


@pytest.mark.parametrize("style", ["blocking", "async"])
def test_a_host_mounts_the_inbox_and_says_who_is_signed_in(world, style):
    def current_user(request):
        name = request.headers.get("x-user")
        return Person(name) if name else None

    async def awaited(request):
        return current_user(request)

    hook = current_user if style == "blocking" else awaited
    inbox = world.inbox(
        url=f"{ORIGIN}/tools/inbox/", current_user=hook, approvers=["ann"], sign_in_url="/login"
    )
    at = world.request(responders=[who("ann")])
    with client_of(
        Starlette(routes=[Mount("/tools/inbox", inbox)], lifespan=inbox.lifespan)
    ) as host:
        ann, stranger = (
            Visitor(host, "/tools/inbox", **{"x-user": "ann"}),
            Visitor(host, "/tools/inbox"),
        )
        for _, found in ann.waits_to_see("/", at).elements:
            if (link := found.get("href") or found.get("src", "#"))[0] not in "#?":
                assert host.get(link, headers=ann.headers).status_code == 200
        assert f"/login?next=%2Ftools%2Finbox%2Frequests%2F{at.id}" in stranger.read(at).html
        assert ann.reply(at, "decide", action="approve").status_code == 200

        assert stranger.enrol().status_code == 401
        assert stranger.post("/sign-in/begin").status_code == 405
        enrolment = ann.enrol()
        assert "set-cookie" not in enrolment.headers
        policy = world.policy("ann", threshold=1)
        voted = world.request(policy=policy)
        assert ann.vote(voted).status_code == 200
        assert world.worker.claim(voted, REFUND, policy=policy).call == REFUND


def test_a_mounted_inbox_must_be_told_who_approves_and_a_customer_sees_only_their_own(world):
    def current_user(request):
        return Person(request.headers["x-user"])

    async def is_staff(person):
        return person.name == "ann"

    for approvers in None, "ann", True:
        with pytest.raises(InvalidInputError, match=r"^approvers: "):
            world.inbox(current_user=current_user, approvers=approvers)
    refund, asked = world.request(), world.ask(Question("Size?"), responders=[who("maria")])
    for approvers in ["ann"], is_staff:
        with client_of(world.inbox(current_user=current_user, approvers=approvers)) as client:
            ann, maria = (Visitor(client, **{"x-user": name}) for name in ("ann", "maria"))
            ann.waits_to_see("/", refund)
            maria.waits_to_see("/", asked)
            shown = ann.read(refund).attribute("data-shown")
            assert maria.get(f"/requests/{refund.id}").status_code == 404
            assert maria.reply(refund, "decide", action="approve", shown=shown).status_code == 404
    with pytest.raises(InvalidInputError, match="mounted inbox"):
        world.people.invite(Person("bob"))


def test_a_hosts_mistakes_let_nobody_in_and_are_named(world, caplog):
    for current_user, approvers, cause in [
        (lambda _: "ann", ["ann"], "current_user gave a str"),
        (lambda _: Person(42), ["42"], "current_user failed: name: must be"),
        (lambda _: Person("ann"), lambda _: "no", "approvers gave a str"),
    ]:
        inbox = world.inbox(current_user=current_user, approvers=approvers)
        assert client_of(inbox).get("/account").status_code == 500
        assert cause in caplog.text
    without_lifespan = client_of(world.inbox(current_user=lambda _: Person("ann"), approvers=[]))
    assert "must run the inbox" in without_lifespan.get("/").text


@pytest.mark.parametrize("base", ["/inbox", ""], ids=["left on", "cut off"])
def test_a_proxy_may_keep_or_cut_the_path_of_the_address(world, base):
    with client_of(world.inbox(url=f"{ORIGIN}/inbox")) as client:
        ann = Visitor(client, base)
        ann.enrol(world.people.invite(Person("ann")))
        at = world.request()
        assert f'href="/inbox/requests/{at.id}"' in ann.waits_to_see("/", at).html
        assert client.get(base or "/", headers=ann.headers).status_code == 200


def test_an_inbox_serves_one_tenant(world):
    key = world.edge_key.public_key()
    world.edges.revoke("web")
    bearer = world.edges.add("both", tenants=["", "acme"], public_key=key, provider="web")
    other = world.request()
    at = type(other)(conversation_id="c", turn_id="t", call_id="1", tenant_id="acme")
    world.worker.request_approval(at, REFUND)
    with client_of(world.inbox(bearer=bearer, tenant_id="acme")) as client:
        ann = enrolled(world, client, "ann")
        ann.waits_to_see("/", at)
        assert ann.get(f"/requests/{other.id}").status_code == 404
        assert ann.reply(at, "decide", action="approve").status_code == 200


def test_an_address_where_passkeys_cannot_work_is_refused(world):
    for url, cause in [
        ("http://ok.example", "must use https"),
        ("http://127.0.0.1:8421", "IP address"),
        ("ok.example", "must be like"),
        ("https://ann@ok.example", "must be like"),
        ("https://ok.example/?a", "must be like"),
        ("https://ok.example//evil.example", "must be like"),
        ("https://ok.example:port", "as browsers write it"),
    ]:
        with pytest.raises(InvalidInputError, match=f"url: .*{cause}"):
            world.inbox(url=url)
    with client_of(world.inbox(url="HTTPS://OK.example:443/")):
        world.inbox(url="https://never.started.example")
    assert world.people.invite(Person("ann")).startswith("https://ok.example/invitation#")


def test_the_manuals_host_serves_the_inbox(world, monkeypatch, tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "web.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    world.edge_key.save("edge.json")
    names = {"secret": world.bearer, "verifier": world.verifier, "my_routes": []}
    names["session_of"] = lambda request: {"id": "u42", "name": "Ann Lee"}
    names["is_staff"] = lambda name: name == "u42"
    exec(code.replace("https://seal.example", world.url), names)
    at = world.request()
    with client_of(names["app"]) as host:
        assert "Ann Lee" in Visitor(host, "/inbox").waits_to_see("/", at).text
