"""The gate that stands at a tool, and its adapters for agent frameworks.

`Gate` and `AsyncGate` serve any model loop, and need no extra. Each adapter is a module of its own
with its own extra. Importing this package loads no framework.
"""

from answerseal.integrations._errors import TurnAbortedError
from answerseal.integrations._gate import AsyncGate, Gate, GateResult
from answerseal.integrations._rules import Rule

__all__ = ["AsyncGate", "Gate", "GateResult", "Rule", "TurnAbortedError"]
