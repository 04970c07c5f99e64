import pytest

from answerseal import Answer, InvalidInputError, Question, Verifier
from answerseal.signing import Keyring, KeysUnavailableError, Signer
from answerseal.signing._key import PrivateKey
from tests.signing.keys import Backend, outcome, states, whole_story


def test_a_backend_gives_the_very_artifacts_of_a_local_key(clock, at, call):
    seed = bytes(range(32))
    local = Signer(Keyring._of(PrivateKey(seed)), clock=clock)
    external = Signer(Keyring.from_backend(Backend(seed), compact_secret=seed), clock=clock)
    assert external.mint_approval_token(at, call) == local.mint_approval_token(at, call)
    assert external.mint_compact_token(at, call) == local.mint_compact_token(at, call)


def test_compact_tokens_need_their_own_secret_and_say_so(at, call):
    backend = Backend()
    token = Signer(Keyring.from_backend(backend, compact_secret=bytes(32))).mint_compact_token(
        at, call
    )
    without = Signer(Keyring.from_backend(backend))
    with pytest.raises(InvalidInputError, match=r"compact_secret: .* a secret of their own"):
        without.mint_compact_token(at, call)
    assert outcome(without.verify_compact_token, token, at, call) == "unknown_key"
    other = Signer(Keyring.from_backend(backend, compact_secret=b"x" * 32))
    assert outcome(other.verify_compact_token, token, at, call) == "bad_signature"


@pytest.mark.parametrize("sign", [Backend().sign, lambda _: b"", lambda _: "x" * 64])
def test_a_wrong_signature_never_leaves_the_signer(at, call, sign):
    backend = Backend()
    backend.sign = sign
    with pytest.raises(KeysUnavailableError, match="signature does not hold"):
        Signer(Keyring.from_backend(backend)).mint_approval_token(at, call)


def test_a_backends_error_is_named_and_not_quoted(at, call):
    def sign(_):
        raise RuntimeError("login failed with PIN 4711")

    backend = Backend()
    backend.sign = sign
    with pytest.raises(KeysUnavailableError, match="RuntimeError") as caught:
        Signer(Keyring.from_backend(backend)).mint_approval_token(at, call)
    assert "4711" not in whole_story(caught.value)


def test_a_message_over_the_limit_never_reaches_the_backend(at):
    backend = Backend()
    backend.max_message_bytes = 500
    signer = Signer(Keyring.from_backend(backend))
    with pytest.raises(InvalidInputError, match="takes 500 at most; shorten"):
        signer.sign_answer(at, Question("Why?"), Answer.write("x" * 500))
    assert backend.calls == 0


def test_a_bad_backend_or_secret_is_refused():
    weak, short = Backend(), Backend()
    weak.public_key, short.public_key = lambda: b"\x01" + bytes(31), lambda: b"pem"
    for backend, secret, cause in [
        ("arn", None, "public_key and sign"),
        (weak, None, "not a usable"),
        (short, None, "32 raw bytes"),
        (Backend(), b"short", "32 random bytes"),
        (Backend(), "x" * 32, "32 random bytes"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            Keyring.from_backend(backend, compact_secret=secret)


def test_a_file_rotates_onto_a_backend_which_each_loader_supplies(tmp_path, keyring, at, call):
    keyring.save(path := tmp_path / "keyring.json")
    backend, operator = Backend(), Keyring.load(path)
    kid = operator.activate(operator.stage(backend, compact_secret=bytes(32)))
    for loaded in operator, Keyring.load(path, backends=[Backend(), backend]):
        token = Signer(loaded).mint_approval_token(at, call)
        assert Verifier(loaded).verify_approval_token(token, at, call).kid == kid
    with pytest.raises(InvalidInputError, match="lives in a backend"):
        Signer(Keyring.load(path)).mint_approval_token(at, call)


def test_a_backends_key_is_never_replaced_by_a_local_one_unasked():
    keyring = Keyring.from_backend(Backend())
    with pytest.raises(InvalidInputError, match="stage its successor first"):
        keyring.revoke(keyring.active_kid)
    keyring.stage(Backend())
    keyring.revoke(keyring.active_kid)
    assert states(keyring) == ["revoked", "active"]
