"""The package and the Python library agree on text, and each takes what the other signs."""

import json
import random
import re
import struct
import sys
import unicodedata
from math import isfinite

import pytest

from answerseal import (
    Answer,
    Decision,
    EdgePublicKey,
    InvalidInputError,
    Question,
    Reply,
    Responder,
    ToolCall,
    printable,
)
from answerseal.policy import Approver, Policy, PolicyVerifier
from answerseal.signing import EdgeKey, EdgeSigner
from tests.format.forge import AT, KEY, Parties, keyring_of
from tests.support import NOW

CALL = ToolCall("refund", {"order": 2**64 + 1, "note": "é😀\u2028", "share": 0.1})
WHO = Responder("slack", "T01", "U42", "Zoë 😀")
# Characters that sort, escape or display in a way of their own. All are in Unicode 14.
AWKWARD = 'a1 "\\/\n\r\t\0\x1f\x7f\x85\xa0\xadé\u034f\u200d\u2028\u202e\u2192\u2764\u2800\ue000'
AWKWARD += "\ufe0e\ufe0f\ufe0f\ufeff\uffff😀\U0001f000\U000e0100\U0010ffff"


def some_text(rng, letters=AWKWARD):
    return "".join(rng.choices(letters, k=rng.randrange(6)))


def some_number(rng):
    double = struct.unpack(">d", rng.randbytes(8))[0]
    whole = rng.choice([0, 2**53, 2**64, 10**21, 10**999]) + rng.randint(-2, 2)
    fraction, exponent = rng.choice(["", ".0", ".5", ".10"]), rng.randint(-330, 310)
    written = f"{rng.randrange(10 ** rng.randint(1, 25))}{fraction}{rng.choice('eE')}{exponent}"
    small = f"{rng.randrange(100)}{fraction}e{rng.randint(-9, 23):+}"
    text = rng.choice([repr(abs(double)) if isfinite(double) else "0.0", written, small, whole])
    return rng.choice(["", "-"]) + str(text).lstrip("-")


def some_json(rng, depth=0):
    """JSON text as programs write it. Some objects have a key twice, which both must refuse."""

    def string():
        text = rng.choice([some_text(rng)] * 9 + ["__proto__", "toJSON", "10", "9"])
        return json.dumps(text, ensure_ascii=rng.random() < 0.5)

    space = rng.choice(["", "", " ", "\r\n\t"])
    kind = rng.randrange(5 if depth < 4 else 3) if depth else 4
    if kind < 3:
        return [string, lambda: some_number(rng), lambda: rng.choice(["true", "null"])][kind]()
    items = [some_json(rng, depth + 1) for _ in range(rng.randrange(5))]
    if kind == 3:
        return f"[{space}{f',{space}'.join(items)}]"
    return f"{{{f',{space}'.join(f'{string()}{space}:{item}' for item in items)}{space}}}"


def damaged(rng, text):
    at = rng.randrange(len(text))
    slip = rng.choice(["", *'{}[]",:\\0.-+eu/', "\\ud83d", "\ufeff", "\f", "\xa0", "NaN", "//"])
    return text[:at] + slip + text[at + rng.randrange(2) :]


def canonical_in_python(text):
    try:
        return ToolCall("tool", text).args_json
    except InvalidInputError:
        return None


def test_canonical_json_gives_the_same_text_or_the_same_refusal(runtime):
    rng = random.Random(0)
    texts = [some_json(rng) for _ in range(3000)]
    texts += [damaged(rng, text) for text in texts]
    expected = list(map(canonical_in_python, texts))
    assert 1000 < expected.count(None) < 4000
    found = runtime("canonical", texts)["result"]
    assert [t for t, a, b in zip(texts, expected, found, strict=True) if a != b] == []


def test_arguments_that_are_parsed_and_passed_on_stay_the_same(runtime):
    rng = random.Random(1)
    texts = list(filter(None, (canonical_in_python(some_json(rng)) for _ in range(1000))))
    # In an object, a number of 1e21 or more may be an integer that was rounded, and is refused.
    expected = [None if re.search(r"[:,\[]-?[\d.]+e\+", text) else text for text in texts]
    assert runtime("parsed_and_canonical", texts)["result"] == expected


@pytest.mark.parametrize("multiline", [False, True])
def test_printable_gives_the_same_text(runtime, multiline):
    rng = random.Random(2)
    texts = [some_text(rng, AWKWARD + "\ud83d") for _ in range(5000)]
    found = runtime("printable", {"texts": texts, "multiline": multiline})["result"]
    assert found == [printable(text, multiline=multiline) for text in texts]


def test_printable_escapes_the_same_characters_but_for_those_of_a_newer_unicode(runtime):
    theirs = runtime("escaped_code_points", None)["result"]
    characters = map(chr, range(sys.maxunicode + 1))
    pairs = zip(characters, theirs, strict=True)
    differ = [c for c, escaped in pairs if (printable(c) != c) != (escaped == "1")]
    assert {unicodedata.category(c) for c in differ} <= {"Cn"}
    assert len(differ) < 30_000  # Over 800,000 are unassigned in both, and must be escaped.


def replied(runtime, request, choice, **more):
    parties = Parties()
    given = {
        "keys": keyring_of(KEY).public_keys().to_json(),
        "prompt": parties.signer.mint_prompt(AT, request).to_dict(),
        "choice": choice.to_dict(),
        "now": NOW,
    }
    return parties, runtime("reply", given | more)["result"]


def test_an_answer_from_javascript_is_signed_in_python(runtime):
    question = Question("Où?", ["a", ("b", "😀")], multiple=True, allow_text=True)
    answer = Answer.select(0, 1, text="é\n")
    parties, result = replied(runtime, question, answer)
    assert result["reply"] == parties.signer.mint_prompt(AT, question).reply(answer).to_dict()
    record = parties.signer.sign_reply(Reply.from_dict(result["reply"]), AT, question)
    assert parties.verifier.verify_answer(record, AT, question).text == "é\n"


@pytest.mark.parametrize(
    "decision",
    [Decision.approve(), Decision.approve(args={"order": 2**70}), Decision.abort("Non, é")],
    ids=["approve", "edit", "abort"],
)
def test_an_assertion_from_javascript_verifies_and_has_pythons_bytes(runtime, decision):
    key = EdgeKey.generate()
    vouching = {"responder": WHO.to_dict(), "key": key.to_secret_json()}
    parties, result = replied(runtime, CALL, decision, **vouching)
    reply, ours = Reply.from_dict(result["reply"]), EdgeSigner(key, clock=parties.clock)
    assert reply.assertion == ours.sign_responder_assertion(AT, CALL, decision, WHO)
    record = parties.signer.sign_reply(reply, AT, CALL, edge_key=key.public_key(), allow_edits=True)
    found = parties.verifier.audit_decision(record, AT, CALL)
    assert (found.verdict, found.responder) == (decision.verdict, WHO)


def test_a_key_made_in_javascript_loads_in_python_and_its_vote_counts(runtime):
    parties, result = replied(runtime, CALL, Decision.approve(), responder=WHO.to_dict())
    public = EdgePublicKey.from_dict(result["public_key"])
    assert EdgeKey.parse(result["secret"]).public_key() == public
    policy = Policy([Approver("zoe", vouched=[(public, WHO)])], 1)
    quorum = PolicyVerifier(policy, clock=parties.clock).verify_quorum([result["vote"]], AT, CALL)
    assert quorum.approvers == ("zoe",)
