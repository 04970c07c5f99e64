"""What a test says of a value."""

from enum import IntEnum


class Truth(IntEnum):
    """In this order, `min` is "all of these" and `max` is "any of these"."""

    NO = 0
    UNSURE = 1
    YES = 2


NO, UNSURE, YES = Truth


def whether(fact: bool) -> Truth:
    return YES if fact else NO
