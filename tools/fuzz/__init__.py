"""Fuzz targets. Each module has `seeds()` and `run(data)`, which raises if an oracle is broken."""

TARGETS = (
    "envelope",
    "payloads",
    "compact",
    "arguments",
    "keys",
    "passkeys",
    "policies",
    "log",
    "shell",
    "signatures",
)
