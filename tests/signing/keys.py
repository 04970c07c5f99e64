"""What the tests of keys share."""

from nacl.signing import SigningKey

from answerseal import VerificationError


class Backend:
    """A key that only its `sign` can use."""

    def __init__(self, seed=None):
        self._key = SigningKey(seed) if seed else SigningKey.generate()
        self.calls = 0

    def public_key(self):
        return bytes(self._key.verify_key)

    def sign(self, message):
        self.calls += 1
        return self._key.sign(message).signature


def outcome(verify, *arguments):
    """The code of the refusal, or "ok"."""
    try:
        verify(*arguments)
    except VerificationError as error:
        return error.code
    return "ok"


def states(keyring):
    return [info.state for info in keyring.list_keys()]


def whole_story(error):
    """Everything that a log of the error could show, hidden context included."""
    return "" if error is None else repr(error) + whole_story(error.__cause__ or error.__context__)
