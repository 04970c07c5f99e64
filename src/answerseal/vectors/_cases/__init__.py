"""The cases, by topic. Each states its outcome, and a released one never changes."""
