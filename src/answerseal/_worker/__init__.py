"""What a worker does, whether its store is local or behind a server.

`BaseWorker` checks arguments and verifies every record. It reaches the store through a `Backend`,
which carries plain data and is trusted for nothing that a signature can prove.
"""

from answerseal._worker.async_worker import BaseAsyncWorker, as_async, as_blocking
from answerseal._worker.worker import BaseWorker

__all__ = ["BaseAsyncWorker", "BaseWorker", "as_async", "as_blocking"]
