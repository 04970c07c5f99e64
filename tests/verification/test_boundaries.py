"""What goes in (arguments, imports) and what comes out (errors, reprs)."""

import inspect
import subprocess
import sys

import pytest

from answerseal import (
    Answer,
    AnswersealError,
    Decision,
    EdgeVerifier,
    Occurrence,
    Prompt,
    Question,
    Reply,
    ToolCall,
    Verifier,
)
from answerseal.grants import GrantVerifier
from answerseal.policy import PolicyVerifier
from answerseal.signing import EdgeSigner, Signer
from tests.format.forge import (
    AT,
    CALL,
    ELSEWHERE,
    KEY,
    KID,
    OTHER_KEY,
    PAYLOADS,
    QUESTION,
    SCOPE,
    WHO,
    Parties,
    b64,
    forge,
    header,
    invalid,
    keyring_of,
    payload,
)
from tests.support import NOW

VALID = {
    "token": "junk",
    "record": "junk",
    "assertion": "junk",
    "vote": "junk",
    "votes": ["junk"],
    "occurrence": AT,
    "question": QUESTION,
    "request": QUESTION,
    "call": CALL,
    "approved_call": CALL,
    "answer": Answer.select(0),
    "decision": Decision.approve(),
    "responder": WHO,
    "edge_kid": KID,
    "ttl": 60,
    "grant": "junk",
    "scope": SCOPE,
    "seconds": 60,
    "prompt": Prompt(occurrence=AT, call=CALL, token="junk"),
    "reply": Reply(occurrence=AT, token="junk", answer=Answer.select(0)),
    "edge_key": Parties().edge_key,
    "allow_edits": False,
}
METHODS = [
    (party, name)
    for party, kind in {
        "signer": Signer,
        "verifier": Verifier,
        "edge_verifier": EdgeVerifier,
        "edge_signer": EdgeSigner,
        "grant_verifier": GrantVerifier,
        "policy_verifier": PolicyVerifier,
    }.items()
    for name in vars(kind)
    if not name.startswith("_") and "mutmut" not in name
]


@pytest.mark.parametrize(("party", "name"), METHODS)
def test_each_bad_argument_is_refused_by_name_before_any_artifact_is_read(party, name):
    method = getattr(getattr(Parties(), party), name)
    parameters = inspect.signature(method).parameters
    valid = {parameter: VALID[parameter] for parameter in parameters}
    for field, parameter in parameters.items():
        wrong = [b"bytes", 1.5, {}, ELSEWHERE if field != "occurrence" else CALL]
        wrong += [1 if field == "allow_edits" else True]
        wrong += ["junk"] if field == "votes" else [[]]
        wrong += [] if parameter.default is None else [None]
        wrong += {"question": [CALL], "call": [QUESTION]}.get(field, [])
        for value in wrong:
            with invalid(field):
                method(**valid | {field: value})


def test_constructors_refuse_what_is_not_their_kind_of_key_or_clock(keyring):
    edge_key, keys = Parties().edge_key, keyring.public_keys()
    for kind, field, right, wrong in [
        (Verifier, "keys", keys, edge_key),
        (EdgeVerifier, "key", edge_key, keys),
        (Signer, "keyring", keyring, keys),
    ]:
        for value in (wrong, None, keys.to_dict(), keys.to_json()):
            with invalid(field):
                kind(value)
        with invalid("clock"):
            kind(right, clock=NOW)


def test_the_wrong_type_is_named_beside_the_right_one(verifier):
    with invalid("occurrence", "must be an Occurrence, not None"):
        verifier.verify_answer("", None, QUESTION)
    with invalid("call", "must be a ToolCall, not Question"):
        verifier.verify_approval("", AT, QUESTION)


def all_that_is_said(attempt, *arguments):
    """The text of the error that `attempt` raises and of its whole chain, suppressed or not."""
    with pytest.raises(AnswersealError) as caught:
        attempt(*arguments)
    said, error = "", caught.value
    while error is not None:
        said += f"{error} {error!r} {vars(error)}"
        error = error.__cause__ or error.__context__
    return said


@pytest.mark.parametrize("name", PAYLOADS)
def test_no_error_holds_any_of_the_artifact(name):
    good = forge(name)
    typ = header(name) | {16: "SECRET"}
    texts = [good + "\n", good + "é", good[:-9], good * 999, good[:-2] + "AA", good.encode()]
    texts += [forge(name, key=OTHER_KEY), forge(name, b"SECRET"), forge(name, protected=typ), good]
    texts += [forge(name, body) for body in not_utf_8(name)]
    for text in texts:
        said = all_that_is_said(Parties(NOW - 61).verify, name, text)
        assert "SECRET" not in said
        assert not any(good[i : i + 12] in said for i in range(len(good) - 12))


def not_utf_8(name):
    if "responder" in PAYLOADS[name]:
        yield payload(name, responder=["SECRET!", "", "e", ""]).replace(b"SECRET!", b"SECRET\xff")


def test_no_error_holds_a_compact_token():
    signer = Parties().signer
    token = signer.mint_compact_token(AT, QUESTION)
    for text, at in [(token + "\n", AT), (token, ELSEWHERE), (token[:-4] + "0000", AT)]:
        said = all_that_is_said(signer.verify_compact_token, text, at, QUESTION)
        assert not any(token[i : i + 8] in said for i in range(48))


@pytest.mark.parametrize(
    ("make", "given"),
    [
        (Occurrence.from_json, b'{"SECRET": "\xff"}'),
        (Occurrence.from_json, '{"conversation_id": "SECRET"'),
        (Question, "SECRET\ud800"),
        (Question, "SECRET" * 20_000),
        (lambda args: ToolCall("f", args), {"password": "SECRET\ud800"}),
        (lambda args: ToolCall("f", args), '{"password": "SECRET",}'),
        (lambda args: ToolCall("f", args), {"password": b"SECRET"}),
    ],
    ids=range(7),
)
def test_no_error_holds_the_callers_text(make, given):
    assert "SECRET" not in all_that_is_said(make, given)


def test_no_repr_holds_a_private_key_or_an_artifact():
    parties, seed = Parties(), bytes(KEY)
    shown = [keyring_of(KEY), *vars(parties).values(), vars(parties.signer)]
    artifacts = {name: forge(name) for name in PAYLOADS}
    shown += [parties.verify(name, text) for name, text in artifacts.items()]
    secrets = [seed.hex(), b64(seed), repr(seed)[2:-1], *(t[-40:] for t in artifacts.values())]
    assert not [secret for secret in secrets if secret in repr(shown)]


def modules_loaded_by(statement):
    code = f"import sys; known = set(sys.modules); {statement}; print(*set(sys.modules) - known)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return set(run.stdout.split())


def test_importing_the_package_loads_no_signing_storage_or_network_code():
    loaded = modules_loaded_by("import answerseal")
    ours = {name.split(".")[1] for name in loaded if name.startswith("answerseal.")}
    assert "_verification" in ours
    assert ours <= {"_verification", "_format", "_model", "_files", "_encoding"} | {
        "_errors",
        "_limits",
        "_version",
    }
    assert not {name for name in loaded if "vote" in name}
    heavy = (
        "cbor2 cryptography click sqlite3 psycopg socket ssl http urllib.request asyncio subprocess"
    )
    assert not loaded & set(heavy.split())


def test_importing_the_signers_loads_no_storage_network_or_cloud_code():
    loaded = modules_loaded_by("import answerseal.signing")
    assert "answerseal.signing" in loaded
    assert not loaded & {"answerseal.service", "sqlite3", "ssl", "http", "boto3", "click"}
