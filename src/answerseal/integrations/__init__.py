"""Approvals and questions for agent frameworks.

Each adapter is a module of its own (`langgraph`, `pydantic_ai`, `openai_agents`) with its own
extra. Importing this package loads no framework.
"""

from answerseal.integrations._errors import TurnAbortedError

__all__ = ["TurnAbortedError"]
