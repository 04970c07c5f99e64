"""A page on plain HTTP has no WebCrypto, so every Ed25519 check takes the other way."""

import pytest

from answerseal.vectors import _check, _storage
from answerseal.vectors._schema import PROFILES
from tests.javascript.runtimes import in_chromium, operations_of
from tests.vectors.support import VECTORS


@pytest.mark.slow
def test_tokens_records_and_the_log_still_verify_by_the_strict_rules(project):
    chosen = {*PROFILES["tokens"], *PROFILES["values"], *PROFILES["records"], *PROFILES["log"]}
    cases = [case for case in _storage.read(VECTORS) if case["operation"] in chosen]
    with in_chromium(project, "http://edge.example") as exchange:
        runtime = operations_of(exchange)
        assert runtime("has_web_crypto", None) == {"result": False}
        assert _check._run(cases, runtime, lambda: False) == (len(cases), [])
