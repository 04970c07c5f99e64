import runpy
import sys
import time

import pytest

from answerseal import _elapsed


@pytest.mark.parametrize(
    ("platform", "counts_sleep"), [("linux", "CLOCK_BOOTTIME"), ("darwin", "CLOCK_MONOTONIC_RAW")]
)
def test_keys_age_by_the_clock_that_runs_on_in_sleep(monkeypatch, platform, counts_sleep):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(time, counts_sleep, "the clock", raising=False)
        patch.setattr(time, "clock_gettime", {"the clock": 1234.5}.get)
        elapsed = runpy.run_path(_elapsed.__file__)["elapsed"]
    assert elapsed() == 1234.5
