"""Where a watch has got to, and what to do when its stream breaks."""

import logging
from collections.abc import Callable
from typing import Any, Generic

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal._errors import VerificationError
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.dialer._protocol import PromptT, Protocol
from answerseal.dialer._settings import DialerSettings

STALE = "expired", "retired_key", "revoked_key"

log = logging.getLogger("answerseal.dialer")


class WatchProgress(Generic[PromptT]):
    def __init__(
        self,
        protocol: Protocol[PromptT],
        settings: DialerSettings,
        request: pb.WatchRequest,
        on_restart: Callable[[], object] | None,
    ) -> None:
        self.request = request  # its cursor moves, so a new stream goes on where the last ended
        self._protocol: Protocol[PromptT] = protocol
        self._settings = settings
        self._on_restart = on_restart
        self._has_worked = False
        self._failures = 0
        self._stale_at: str | None = None

    def receive(self, message: Any) -> PromptT | None:
        """The next prompt of a batch. None for a settled one whose key has been revoked."""
        try:
            prompt = self._protocol.prompt(message, self.request)
        except VerificationError as error:
            if error.code == "revoked_key" and message.has_field("record"):
                # It can never verify again, so raising would block the watch here for ever.
                log.warning("a watch passed over a record that a revoked key signed")
                self.request.cursor = message.cursor
                return None
            # A token can expire, or lose its key, in the stream's buffer. A new stream has fresh
            # ones, so that is an error only if it happens twice in one place.
            if error.code not in STALE or self._stale_at == message.cursor:
                raise
            self._stale_at = message.cursor
            raise ConnectError(Code.UNAVAILABLE, "the stream's tokens are stale") from None
        self.request.cursor = prompt.cursor
        return prompt

    def begin_batch(self, cursor: str) -> None:
        self._has_worked, self._failures = True, 0
        # What follows a cursor's first dot says where the watch began, and in which store.
        before, now = (each.partition(".")[2] for each in (self.request.cursor, cursor))
        if self._on_restart and "." in before and before != now:
            self._on_restart()

    def pause(self, error: ConnectError | None) -> float:
        """Seconds to wait before reconnecting, or raise. None is a stream that simply ended."""
        self._failures += 1
        error = error or ConnectError(Code.UNAVAILABLE, "the stream ended")
        seconds = self._settings.pause(error, self._failures, persist=self._has_worked)
        if seconds is None:
            raise self._settings.failure(error) from None
        return seconds
