"""Format version 1, as docs/format.md gives it: bytes in, bytes out. No keys and no clock."""
