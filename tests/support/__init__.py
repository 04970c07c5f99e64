"""Helpers that tests in more than one folder share."""

import importlib
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLIC_DATA = Path(os.environ.get("ANSWERSEAL_TEST_DATA", ROOT.parent / "shared" / "data"))
NOW = 1_800_000_000


def public_data(name):
    """A path in other people's test data, which is not part of this project."""
    path = PUBLIC_DATA / name
    if not path.exists():
        pytest.skip(f"public test data {name} is absent; set ANSWERSEAL_TEST_DATA to its folder")
    return path


def need(present, what):
    """Skip, visibly, where a program is missing. CI installs them all, so there it fails."""
    if not present:
        if os.environ.get("CI"):
            pytest.fail(f"{what} is required in CI")
        pytest.skip(f"{what} is not installed")


def accelerator():
    """The accelerator's module. `make test-accel` must have it, and other runs need not."""
    if os.environ.get("ANSWERSEAL_ACCEL") == "eager":
        return importlib.import_module("answerseal_accel")
    return pytest.importorskip("answerseal_accel", reason="`make test-accel` runs this")


class Clock:
    """A clock that moves only when a test moves it."""

    def __init__(self, now=NOW):
        self.now = now

    def __call__(self):
        return self.now
