"""One key signs checkpoints and every other domain, and no signature serves for the other."""

from base64 import b64decode, b64encode

import cbor2
from hypothesis import given
from hypothesis import strategies as st

from answerseal._format import log
from answerseal._format.checkpoint import Head
from answerseal._format.domains import DOMAINS, SEALED
from answerseal.log import LogVerifier
from answerseal.signing._checkpoint import sign_checkpoint
from tests.format.forge import (
    KEY,
    Parties,
    assemble,
    b64,
    keyring_of,
    parts,
    refused,
    to_be_signed,
    unb64,
)

heads = st.builds(
    Head,
    st.builds(log.origin, st.binary(min_size=16, max_size=16).map(bytes.hex), st.text()),
    st.integers(1, log.MAX_SIZE),
    st.binary(min_size=32, max_size=32),
)
KEYRING = keyring_of(KEY)
PARTIES = Parties()
ARTIFACTS = {domain.name: PARTIES.sign(domain.name) for domain in SEALED}


@given(heads)
def test_a_checkpoint_verifies_in_no_other_domain(head):
    checkpoint, _ = sign_checkpoint(KEYRING, head)
    verified = LogVerifier(KEYRING, origin=head.origin).verify_checkpoint(checkpoint)
    assert (verified.origin, verified.size, verified.root) == head
    signature = b64decode(checkpoint.split()[-1])[4:]
    for name, artifact in ARTIFACTS.items():
        protected, body, _ = parts(artifact)
        assert PARTIES.code(name, checkpoint) == "malformed"
        assert PARTIES.code(name, b64(checkpoint.encode())) == "malformed"
        for payload in body, head.text().encode():
            assert PARTIES.code(name, assemble(protected, payload, signature)) == "bad_signature"


@given(heads)
def test_no_other_domain_verifies_as_a_checkpoint(head):
    verifier = LogVerifier(KEYRING, origin=head.origin)
    start, _, encoded = sign_checkpoint(KEYRING, head)[0].rpartition(" ")
    for name, artifact in ARTIFACTS.items():
        with refused("malformed"):
            verifier.verify_checkpoint(artifact)
        protected, _, signature = parts(artifact)
        of_the_text = KEY.sign(to_be_signed(name, protected, head.text().encode())).signature
        for moved in signature, of_the_text:
            line = b64encode(b64decode(encoded)[:4] + moved).decode()
            with refused("bad_signature"):
                verifier.verify_checkpoint(f"{start} {line}\n")


@given(heads)
def test_what_a_checkpoint_signs_never_starts_as_an_envelope_does(head):
    starts = {to_be_signed(name, *parts(text)[:2])[0] for name, text in ARTIFACTS.items()}
    assert head.text().encode()[0] not in starts


@given(heads)
def test_a_checkpoint_and_a_passkey_vote_never_serve_for_each_other(head):
    [name] = [domain.name for domain in DOMAINS if domain not in SEALED]
    vote, checkpoint = PARTIES.sign(name), sign_checkpoint(KEYRING, head)[0]
    *rest, signature = cbor2.loads(unb64(vote))
    start, _, encoded = checkpoint.rpartition(" ")
    key_hash, of_the_checkpoint = b64decode(encoded)[:4], b64decode(encoded)[4:]
    assert PARTIES.code(name, checkpoint) == "malformed"
    assert PARTIES.code(name, b64(cbor2.dumps([*rest, of_the_checkpoint]))) == "bad_signature"
    verifier = LogVerifier(KEYRING, origin=head.origin)
    with refused("malformed"):
        verifier.verify_checkpoint(vote)
    with refused("bad_signature"):
        verifier.verify_checkpoint(f"{start} {b64encode(key_hash + signature).decode()}\n")
