"""The listening socket of a command that serves."""

import os
import socket

from answerseal import InvalidInputError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, ValueError, TypeError) as error:
        raise cannot_listen("--host, --port", host, port, error) from None
    # Accepted sockets inherit this. Without it a reply sent in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def cannot_listen(flags: str, host: str, port: int, error: Exception) -> InvalidInputError:
    number = getattr(error, "errno", None) or 0
    known = number > 0 and not isinstance(error, socket.gaierror)
    cause = os.strerror(number) if known else "no such address"
    return InvalidInputError(flags, f"cannot listen on {host}:{port}: {cause}")
