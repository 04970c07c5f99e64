"""The control plane over the Connect protocol, as one ASGI app. Needs the `[server]` extra."""

from answerseal.server._app import App
from answerseal.server._edges import Edge, Edges
from answerseal.server._workers import WorkerCredential, Workers

__all__ = ["App", "Edge", "Edges", "WorkerCredential", "Workers"]
