"""What one credential may use of one server: its rate of calls, and memory for their messages."""

from connectrpc.code import Code

from answerseal.server._errors import refusal
from answerseal.server._rates import Bucket

LARGE_BYTES = 256 * 1024  # A message of up to this size is never held back.
HELD_BYTES = 256 * 1024 * 1024
WATCH_BYTES = 16 * 1024 * 1024
_BURST_SECONDS = 10


class Allowance:
    def __init__(self, calls_per_second: int) -> None:
        self.held = 0  # the bytes of its requests under way, and of replies that it has not read
        self._rate = calls_per_second
        self._calls = Bucket(calls_per_second, calls_per_second * _BURST_SECONDS)

    def count_call(self) -> None:
        if not self._calls.take():
            problem = f"this credential is limited to {self._rate:,} calls a second"
            raise refusal(Code.RESOURCE_EXHAUSTED, "rate_limited", problem)

    def check_room(self, size: int) -> None:
        if size > LARGE_BYTES and self.held > HELD_BYTES:
            problem = "this credential has too many large messages under way"
            raise refusal(Code.RESOURCE_EXHAUSTED, "rate_limited", problem)

    def has_room_for_batch(self, size: int) -> bool:
        """A watch can wait its turn at no cost, so it does that long before calls are refused."""
        return size <= LARGE_BYTES or self.held < WATCH_BYTES
