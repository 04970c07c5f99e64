"""Where a watch has got to, and what to do when its stream breaks."""

from typing import Any, Generic

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal._errors import VerificationError
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.dialer._protocol import PromptT, Protocol
from answerseal.dialer._settings import Settings


class Watch(Generic[PromptT]):
    def __init__(
        self, protocol: Protocol[PromptT], settings: Settings, request: pb.WatchRequest
    ) -> None:
        self.request = request  # its cursor moves, so a new stream goes on where the last ended
        self._protocol: Protocol[PromptT] = protocol
        self._settings = settings
        self._has_worked = False
        self._failures = 0
        self._stale_at: str | None = None

    def receive(self, message: Any) -> PromptT:
        """The next prompt of a batch."""
        try:
            prompt = self._protocol.prompt(message, self.request)
        except VerificationError as error:
            # A slow consumer lets tokens age in the stream's buffer. A new stream has fresh ones,
            # so expiry is an error only if it happens twice in one place.
            if error.code != "expired" or self._stale_at == message.cursor:
                raise
            self._stale_at = message.cursor
            raise ConnectError(Code.UNAVAILABLE, "the stream's tokens have expired") from None
        self.request.cursor = prompt.cursor
        return prompt

    def begin_batch(self) -> None:
        self._has_worked, self._failures = True, 0

    def pause(self, error: ConnectError | None) -> float:
        """Seconds to wait before reconnecting, or raise. None is a stream that simply ended."""
        self._failures += 1
        error = error or ConnectError(Code.UNAVAILABLE, "the stream ended")
        return self._settings.pause(error, self._failures, persist=self._has_worked)
