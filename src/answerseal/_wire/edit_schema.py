"""Holding edited arguments to the request's JSON schema.

The schema is someone else's, and a pattern in it can take hours to match. Python cannot interrupt
that, so the check runs this file as a process of its own, with a time limit. It imports nothing of
answerseal, so that it starts quickly.
"""

import json
import subprocess
import sys
from collections.abc import Mapping
from itertools import islice
from typing import Any

SECONDS = 10.0
_UNUSABLE = "This edit cannot be checked, because the tool's schema {}."


def objections(schema: Mapping[str, Any], args_json: str) -> list[str]:
    """What the schema has against the arguments, as sentences. It blocks for `SECONDS` at most."""
    given = json.dumps([schema, args_json]).encode()
    command = [sys.executable, "-P", __file__]
    try:
        done = subprocess.run(  # noqa: S603
            command, input=given, capture_output=True, timeout=SECONDS, check=True
        )
    except subprocess.TimeoutExpired:
        return [_UNUSABLE.format("takes too long")]
    except subprocess.CalledProcessError:
        return [_UNUSABLE.format("is not valid")]
    found: list[str] = json.loads(done.stdout)
    return found


def _check(schema: Any, args_json: str) -> list[str]:
    from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    dialect = validators.validator_for(schema, Draft202012Validator)
    dialect.check_schema(schema, format_checker=None)  # A misspelt rule could let anything pass.
    # With an empty registry, a reference to another document is an error and not a download.
    validator = dialect(schema, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(json.loads(args_json)), 5))
    except Unresolvable:
        return [_UNUSABLE.format("refers to something outside itself")]
    return [
        f"{error.json_path.removeprefix('$').removeprefix('.') or 'Arguments'}: "
        f"{error.message[:300]}{'…' if len(error.message) > 300 else '.'}"
        for error in errors
    ]


if __name__ == "__main__":
    print(json.dumps(_check(*json.load(sys.stdin))))
