"""Requests, votes and runs as pure functions of state, event and time. Nothing here does I/O."""
