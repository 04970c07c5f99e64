"""Sending one message to one address, through Apprise. Needs the `[notify]` extra.

An address is a secret. Apprise and its HTTP libraries write parts of it to their logs, so they are
silenced while they work for us.
"""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar

from apprise import Apprise, AppriseAsset, NotifyFormat

_working = ContextVar("answerseal.notifying", default=False)


def _is_anothers(_: logging.LogRecord) -> bool:
    return not _working.get()


for _name in "apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager":
    logging.getLogger(_name).addFilter(_is_anothers)


@contextlib.contextmanager
def _service(url: str) -> Iterator[Apprise]:
    mark = _working.set(True)
    try:
        service = Apprise(asset=AppriseAsset(app_id="answerseal", async_mode=False))
        with contextlib.suppress(Exception):  # An error's text may quote the address.
            service.add([url])
        yield service
    finally:
        _working.reset(mark)


def is_known(url: str) -> bool:
    with _service(url) as service:
        return len(service) == 1


def send(url: str, title: str, body: str) -> bool:
    """Whether the service took it. It blocks."""
    with _service(url) as service, contextlib.suppress(Exception):
        return bool(service.notify(body, title, body_format=NotifyFormat.TEXT))
    return False
