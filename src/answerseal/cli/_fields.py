"""An artifact's fields as a table for people."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def table(fields: Mapping[str, Any]) -> list[str]:
    width = max(map(len, fields))
    return [f"  {name:{width}}  {_cell(name, value)}" for name, value in fields.items()]


def _cell(name: str, value: Any) -> str:
    if name not in ("issued_at", "expires_at"):
        # As JSON, text is quoted and so cannot pass for another field or for a verdict.
        return json.dumps(value, ensure_ascii=False)
    try:
        return f"{value} ({_EPOCH + timedelta(seconds=value):%Y-%m-%d %H:%M:%S} UTC)"
    except OverflowError:
        return f"{value} (after the year 9999)"
