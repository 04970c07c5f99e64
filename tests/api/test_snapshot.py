"""The public API against its snapshot, and proof that the comparison sees each kind of change."""

import importlib
import sys

import click
import pytest

from tests.support import need
from tools import api
from tools.api import surface


def test_the_public_api_is_as_recorded():
    facts, missing = surface.survey()
    absent = tuple(f"{module}." for module in missing)
    recorded = api.read(api.SNAPSHOT.read_text(encoding="utf-8"))
    recorded = {name: fact for name, fact in recorded.items() if not f"{name}.".startswith(absent)}
    if changes := api.explain(recorded, facts):
        advice = "If this is meant, run `make api` and commit tools/api/snapshot.txt."
        pytest.fail(f"{changes}\n{advice}", pytrace=False)
    need(not missing, f"what {', '.join(missing)} imports")


SAMPLE = """
from dataclasses import dataclass
from typing import Literal, Protocol

__all__ = ["LIMIT", "Error", "Source", "Value", "run"]
LIMIT = 5

class _Base:
    def inherited(self) -> int: ...

class Error(ValueError):
    def __init__(self):
        self.code = 1

class Source(Protocol):
    def read(self) -> bytes: ...

@dataclass(frozen=True)
class Value(_Base):
    size: int
    state: Literal["a", "b"] = "a"

    @property
    def label(self) -> str: ...

    @classmethod
    def load(cls, path: str): ...

def run(first: int, second: int, *, ttl: int = 900) -> str | None: ...
"""


@pytest.fixture
def survey(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "sample").mkdir()

    def survey(source=SAMPLE, missing=None, **children):
        for name, text in {"__init__": source, **children}.items():
            (tmp_path / "sample" / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        try:
            return api.read(api.write(dict(surface.modules("sample", missing))))
        finally:
            for name in [name for name in sys.modules if name.split(".")[0] == "sample"]:
                del sys.modules[name]

    return survey


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (', "run"]', "]", "removed sample.run:"),
        ("LIMIT = 5", "LIMIT = 6", "changed sample.LIMIT"),
        ("first: int, second: int", "second: int, first: int", "changed sample.run(first)"),
        ("second: int, *,", "*, second: int,", "changed sample.run(second)"),
        ("ttl: int = 900", "ttl: int = 60", "changed sample.run(ttl)"),
        ("ttl: int = 900", "ttl: int = 900, new: int", "now needs sample.run(new)"),
        ("str | None", "str", "changed sample.run"),
        ("def run", "async def run", "changed sample.run"),
        ("def inherited", "def _inherited", "removed sample.Value.inherited"),
        ("def label", "def name", "removed sample.Value.label"),
        ("    @classmethod\n", "", "changed sample.Value.load"),
        ("size: int", "size: float", "changed sample.Value.size"),
        ('"a", "b"', '"a", "c"', "changed sample.Value.state"),
        ("frozen=True", "frozen=False", "changed sample.Value"),
        ("self.code", "self.kode", "removed sample.Error.code"),
        ("(ValueError)", "(Exception)", "removed sample.Error <ValueError>"),
        ("-> bytes: ...", "-> bytes: ...\n    def close(self): ...", "needs sample.Source.close"),
    ],
)
def test_a_break_is_called_one(survey, before, after, named):
    breaks, _ = api.compare(survey(), survey(SAMPLE.replace(before, after)))
    assert any(named in line for line in breaks)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("*, ttl", "*, new: int = 0, ttl"),
        ("path: str): ...", "path: str): ...\n    def save(self, path): ..."),
        ('= "a"\n', '= "a"\n    note: str = ""\n'),
        ('"run"]', '"run", "_Base"]'),
    ],
)
def test_an_addition_is_no_break(survey, before, after):
    message = api.explain(survey(), survey(SAMPLE.replace(before, after)))
    assert message.startswith("Additions: ")
    assert "BREAKS" not in message


def test_a_private_change_is_none(survey):
    changed = SAMPLE.replace("_Base", "_Parent").replace("str | None", "None | str")
    assert api.explain(survey(), survey(changed, _helper="def help(): ...")) == ""


def test_a_new_public_module_is_found_and_must_list_its_names(survey):
    assert api.compare(survey(), survey(extra="__all__ = []")) == ([], ["sample.extra: module"])
    with pytest.raises(ValueError, match=r"sample\.extra has no __all__"):
        survey(extra="")


def test_only_a_missing_extra_excuses_a_module(survey):
    missing = {}
    survey(missing=missing, extra="import not_installed")
    assert missing == {"sample.extra": "not_installed"}
    with pytest.raises(ImportError):
        survey(missing={}, extra="import sample._gone")


def test_flags_are_compared_too():
    def facts(*params):
        group = click.Group(commands=[click.Command("go", params=list(params))])
        return dict(surface.commands(group, "$ tool"))

    count = click.Option(["--count"], default=4)
    assert api.compare(facts(count), facts(count, click.Option(["--json"], is_flag=True))) == (
        [],
        ["$ tool go --json: flag"],
    )
    for changed in (
        [],
        [click.Option(["--count"], default=5)],
        [count, click.Option(["--out"], required=True)],
        [count, click.Argument(["path"])],
    ):
        assert api.explain(facts(count), facts(*changed)).startswith("BREAKS")
