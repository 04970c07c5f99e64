import pytest

from answerseal.signing import Keyring, Signer
from answerseal.signing._signer import TimedSigner
from tests.format.forge import invalid
from tests.signing.keys import Backend
from tests.support import NOW


def test_only_the_one_call_is_dated_by_the_given_reading(signer, verifier, at, call):
    timed = TimedSigner(signer)
    earlier = timed.at(NOW - 5, timed.signer.mint_approval_token, at, call, ttl=60)
    read = verifier.verify_approval_token(earlier, at, call)
    assert (read.issued_at, read.expires_at) == (NOW - 5, NOW + 55)

    with invalid("ttl", "from 1"):
        timed.at(NOW - 5, signer.mint_approval_token, at, call, ttl=0)
    later = signer.mint_approval_token(at, call)
    assert verifier.verify_approval_token(later, at, call).issued_at == timed.clock() == NOW


@pytest.mark.parametrize("remote", [False, True])
def test_it_tells_a_backends_key_from_a_local_one(remote):
    timed = TimedSigner(Signer(Keyring.from_backend(Backend()) if remote else Keyring.generate()))
    assert (timed.is_remote(), timed.has_compact_secret()) == (remote, not remote)


def test_it_takes_only_a_signer(keyring):
    with invalid("signer", "a Signer"):
        TimedSigner(keyring)
