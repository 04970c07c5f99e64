"""Every failure as a Connect error with our own code. None becomes a 500."""

import contextlib
import traceback
from collections.abc import Iterator

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal._errors import AnswersealError, InvalidInputError, VerificationError
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.server._logging import log, trouble
from answerseal.service import NotAllowedError, StoreError

__all__ = ["as_connect_error", "code_of", "connect_errors", "describe", "log", "refusal"]

_OF_THE_STORE = {
    "log_damaged": Code.DATA_LOSS,
    "store_damaged": Code.DATA_LOSS,
    "needs_restore": Code.UNAVAILABLE,
}
_VERIFICATION = {
    "too_large": Code.INVALID_ARGUMENT,
    "malformed": Code.INVALID_ARGUMENT,
    "expired": Code.FAILED_PRECONDITION,
    "not_yet_valid": Code.FAILED_PRECONDITION,
}


def refusal(connect_code: Code, code: str, detail: str, kind: str = "") -> ConnectError:
    return ConnectError(connect_code, f"{code}: {detail}", [pb.ErrorInfo(code=code, kind=kind)])


def code_of(error: ConnectError) -> str:
    """Our own code, or the Connect code of what the Connect library refused."""
    info = error.details[0].value(pb.ErrorInfo) if error.details else None
    return info.code if info else error.code.value


@contextlib.contextmanager
def connect_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise as_connect_error(error) from None


def as_connect_error(error: Exception) -> ConnectError:
    if isinstance(error, ConnectError):
        return error
    if isinstance(error, InvalidInputError):
        return refusal(Code.INVALID_ARGUMENT, "invalid_input", str(error), "input")
    if isinstance(error, VerificationError):
        connect_code = _VERIFICATION.get(error.code, Code.PERMISSION_DENIED)
        return refusal(connect_code, error.code, error.detail)
    if isinstance(error, NotAllowedError):
        return refusal(Code.PERMISSION_DENIED, error.code, error.detail)
    trouble.error("a call failed: %s", describe(error))
    if isinstance(error, StoreError) and error.code in _OF_THE_STORE:
        return refusal(_OF_THE_STORE[error.code], error.code, error.detail, "store")
    return refusal(Code.UNAVAILABLE, "unavailable", "the server could not do this; see its log")


def describe(error: Exception) -> str:
    """For the log. Our own messages hold no secrets; for any other, say only what and where."""
    if isinstance(error, AnswersealError):
        return str(error)
    places = [f"{f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)[-3:]]
    return f"{type(error).__name__} at {', '.join(places)}"
