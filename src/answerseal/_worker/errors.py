"""The service's errors. Each has a `code`; docs/service.md lists them."""

from answerseal._errors import AnswersealError, VerificationError


class ServiceError(AnswersealError):
    """The service refused, or could not do, what was asked."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class ConflictError(ServiceError):
    """The occurrence already holds something else (`conflict`), or once did (`purged`)."""


class NotAllowedError(ServiceError):
    """This responder may not make this choice. The request stays open."""


class RunError(ServiceError):
    """The run, or the turn, is in no state for this."""


class StoreError(ServiceError):
    """The database failed. Nothing acknowledged is lost; the failed write may or may not stand."""


class BriefOutageError(StoreError):
    """The server is away, and has not yet been for as long as a worker is meant to outlast."""


class ClaimError(VerificationError):
    """The call must not run. `code` is a verification code, or one of the claim's own."""

    code: str  # type: ignore[assignment]

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)  # type: ignore[arg-type]


def damaged(occurrence_id: bytes | None = None) -> StoreError:
    which = "a stored request" if occurrence_id is None else f"request {occurrence_id.hex()}"
    return StoreError("store_damaged", f"{which} is damaged: it is not as answerseal wrote it")


def already_claimed() -> ClaimError:
    return ClaimError("already_claimed", "the call has been claimed, and runs at most once")


def voided() -> ClaimError:
    return ClaimError("voided", "the store was restored from a backup, so the call may have run")
