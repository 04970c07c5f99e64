"""Deterministic encodings of plain data. Values use them to be valid, and digested, once made."""
