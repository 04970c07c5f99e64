"""A dialer's errors."""

from answerseal._errors import AnswersealError, InvalidInputError


class InvalidAddressError(InvalidInputError):
    """The server's address cannot be dialled. Raised when the dialer is made."""


class InvalidBearerError(InvalidInputError):
    """The bearer cannot be sent as a header value. Raised when the dialer is made."""


class CallError(AnswersealError):
    """A call failed.

    `connect_code` is the Connect code, such as `"permission_denied"`. `code` is answerseal's own,
    such as `"expired"`, or the Connect code again where the failure is not of its making.
    """

    def __init__(self, connect_code: str, code: str, detail: str) -> None:
        super().__init__(connect_code, code, detail)
        self.connect_code = connect_code
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"
