"""The example as people run it: FastAPI, the Worker in workerd, and a person in Chromium."""

import fcntl
import re
import runpy
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from answerseal import Decision, Prompt, Question, ToolCall, Verifier
from answerseal.signing import Keyring
from tests.javascript.runtimes import EXAMPLE, worker
from tests.support import ROOT
from tests.support.browser import chromium
from tests.support.npm import PACKAGE, bundle
from tests.support.servers import hosted

ADA = {"username": "ada", "password": "for this test"}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("ANSWERSEAL_KEYRING", Keyring.generate().to_secret_json())
    monkeypatch.setenv("ADA_PASSWORD", ADA["password"])
    loaded = SimpleNamespace(**runpy.run_path(EXAMPLE / "server.py"))
    loaded.client = TestClient(loaded.app)
    loaded.client.auth = tuple(ADA.values())
    return loaded


@pytest.fixture
def page(server, project):
    source = (EXAMPLE / "worker.js").read_text("utf-8")
    with hosted(server.app) as url, worker(project, source, url) as edge, chromium() as browser:
        page = browser.new_page(http_credentials=ADA)
        page.server, page.edge = url, edge
        yield page


@pytest.mark.slow
@pytest.mark.usefixtures("project")  # It builds js/dist.
def test_the_guides_command_bundles_the_worker():
    guide = (ROOT / "docs" / "round-trip.md").read_text("utf-8")
    command = re.search(r"(?m)^\S+/esbuild .*(?= --outfile)", guide)[0].split()
    with (PACKAGE / "package-lock.json").open("rb") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # Another test process may be packing.
        assert b"verifyPrompt" in subprocess.check_output(command, cwd=EXAMPLE)


def approval(server):
    prompt = Prompt.from_dict(server.client.get("/prompts").json()[1])
    return prompt.reply(Decision.approve()).to_dict()


@pytest.mark.slow
def test_a_person_answers_and_approves_in_the_page(server, page):
    question, call = server.waiting.values()
    page.goto(page.edge)
    assert '"order":9007199254740993' in page.inner_text("body")
    page.get_by_role("button", name="Late").click()
    page.get_by_text("Why was").wait_for(state="detached")
    page.get_by_role("button", name="Approve").click()
    page.get_by_text("Nothing waits.").wait_for()

    verifier, records = Verifier(server.keyring), server.records
    assert verifier.verify_answer(records[server.ask], server.ask, question).labels == ("Late",)
    approved = verifier.verify_approval(records[server.refund], server.refund, call)
    assert approved.responder.external_id == "ada"


@pytest.mark.slow
def test_the_page_shows_text_as_text_and_no_call_that_was_changed_on_the_way(
    server, page, monkeypatch
):
    server.waiting[server.ask] = Question("<b>Go</b>\u202e?", ['"><i>yes'])
    mint = server.signer.mint_approval_token
    monkeypatch.setattr(
        server.signer, "mint_approval_token", lambda at, _, ttl: mint(at, ToolCall("refund", {}))
    )
    page.goto(page.edge)
    assert page.locator("button").all_inner_texts() == ['"><i>yes']
    assert "<b>Go</b>\\u202e?" in page.inner_text("body")
    assert "A request was not shown: wrong_request" in page.inner_text("body")


@pytest.mark.slow
def test_the_worker_goes_on_after_a_rotation(server, page):
    page.goto(page.edge)
    server.keyring.activate(server.keyring.stage())
    page.reload()
    assert page.locator("form").count() == 2


@pytest.mark.slow
def test_a_page_of_another_origin_fetches_the_keys_of_both_servers(
    server, page, project, site, signer, clock
):
    script = """
    import { RemoteKeySet, Verifier } from "answerseal";
    globalThis.kidOf = async ([url, prompt, now]) => {
      const keys = new RemoteKeySet(`${url}/.well-known/jwks.json`);
      return (await new Verifier(keys, now ? { clock: () => now } : {}).verifyPrompt(prompt)).kid;
    };
    """
    with hosted(server.FastAPI()) as elsewhere:
        page.goto(elsewhere)
    page.add_script_tag(content=bundle(project, script), type="module")
    page.wait_for_function("'kidOf' in globalThis")
    for url, own, now in (page.server, server.signer, None), (site.url, signer, clock.now):
        prompt = own.mint_prompt(server.ask, Question("Go?")).to_dict()
        kid = page.evaluate("given => kidOf(given)", [url, prompt, now])
        assert kid == own._keyring.active_kid


def test_of_several_replies_at_once_one_is_recorded(server, monkeypatch):
    reply, all_checked, sign = approval(server), threading.Barrier(8), server.signer.sign_reply

    def sign_together(*arguments, **options):
        all_checked.wait(60)
        return sign(*arguments, **options)

    monkeypatch.setattr(server.signer, "sign_reply", sign_together)
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda _: server.client.post("/replies", json=reply), range(8))
        assert sorted(response.status_code for response in responses) == [200] + [409] * 7
    assert server.client.post("/replies", json=reply).status_code == 409


def test_a_refused_reply_leaves_its_request_open(server):
    reply = approval(server)
    for status, change, options in [
        (401, {}, {"auth": ("ada", "a guess")}),
        (422, {"decision": {"verdict": "timed_out"}}, {}),
        (403, {"decision": {"verdict": "approve", "args": '{"amount": 999}'}}, {}),
        (403, {"token": reply["token"][:-4]}, {}),
        (200, {}, {}),
    ]:
        assert server.client.post("/replies", json=reply | change, **options).status_code == status


def test_the_example_needs_few_calls_of_ours():
    ours = re.compile(
        r"\b(signer|keyring|verifier|Keyring)\.\w+\(|\b(Signer|Occurrence|Question|ToolCall"
        r"|Responder|Verifier|RemoteKeySet|makeReply|printable)\("
    )
    sources = ((EXAMPLE / name).read_text("utf-8") for name in ("server.py", "worker.js"))
    assert 10 < sum(bool(ours.search(line)) for text in sources for line in text.split("\n")) <= 15
