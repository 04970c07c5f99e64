"""What went wrong, in words for the person at the page."""

from answerseal import AnswersealError, InvalidInputError, VerificationError
from answerseal.dialer import CallError

_OUT_OF_REACH = "unavailable", "deadline_exceeded", "canceled", "unknown", "unimplemented"


class ProblemError(Exception):
    """Ends a request with this status. A page shows `title` and `detail`, and so does a form."""

    def __init__(self, status: int, title: str, detail: str = "") -> None:
        super().__init__(status, title, detail)
        self.status, self.title, self.detail = status, title, detail


def not_found() -> ProblemError:
    """One answer for what is absent and for what is someone else's, so a link tells nothing."""
    detail = "It may be meant for someone else, or it may have been withdrawn or removed."
    return ProblemError(404, "This request is not available to you", detail)


def describe(error: Exception) -> ProblemError:
    if isinstance(error, ProblemError):
        return error
    if isinstance(error, InvalidInputError):
        return ProblemError(422, "That cannot be sent as it is", f"{error}.")
    if isinstance(error, CallError) and error.connect_code in _OUT_OF_REACH:
        return ProblemError(503, "The server is out of reach", "Try again in a moment.")
    if isinstance(error, CallError) and error.connect_code == "unauthenticated":
        return ProblemError(502, "The server does not accept this inbox", "Tell whoever runs it.")
    if isinstance(error, CallError):
        return ProblemError(502, "The server refused", f"{error}.")
    if isinstance(error, VerificationError):
        detail = f"What the server sent failed a check ({error.code}), so it is not shown."
        return ProblemError(502, "A request could not be verified", detail)
    if isinstance(error, AnswersealError):
        return ProblemError(503, "The inbox is not available just now", "Try again in a moment.")
    return ProblemError(500, "Something went wrong", "The inbox's log has the cause.")
