"""The README, the docs and the requirement files say what is true."""

import json
import re
import subprocess
import sys
import time
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from answerseal import Question, __version__
from tests.service.helpers import IDS
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "js" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/signing.md", "docs/round-trip.md", "docs/service.md", "docs/grants.md"],
)
def test_the_code_runs_and_prints_what_its_comments_show(page, tmp_path):
    code = "".join(python_in(page))
    assert "import" in code
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


def test_the_dialer_example_answers_a_question(site, clock):
    clock.now = int(time.time())
    [request] = site.worker.ask([Question("Go?", ["yes"])], **IDS)
    [code] = [block for block in python_in("docs/server.md") if "QuestionDialer" in block]
    exec(code.replace("http://127.0.0.1:8420", site.url), {"secret": site.bearer})
    assert site.worker.get_answer(request.occurrence).answer.labels == ("yes",)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_oldest_requirements_are_the_floors_in_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pins = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements/oldest.txt").read_text(), re.M))
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in (Requirement(r) for r in group if not r.startswith("answerseal[")):
            [floor] = [part.version for part in requirement.specifier if part.operator == ">="]
            assert Version(pins[requirement.name]) == Version(floor)


def test_the_accelerator_has_the_librarys_version():
    manifest = tomllib.loads((ROOT / "accel" / "Cargo.toml").read_text("utf-8"))
    assert manifest["package"]["version"] == __version__


def test_no_other_module_checks_an_ed25519_signature():
    sources = (ROOT / "src" / "answerseal").rglob("*.py")
    checks = re.compile("crypto_sign_open|VerifyKey").search
    assert [path.name for path in sources if checks(path.read_text("utf-8"))] == ["ed25519.py"]


def test_the_npm_package_has_the_librarys_version():
    assert json.loads((ROOT / "js" / "package.json").read_bytes())["version"] == __version__


def test_lock_files_pin_contents_and_name_no_registry():
    locks = [ROOT / "js" / "package-lock.json", *ROOT.glob("tests/*/*/package-lock.json")]
    for lock in locks:
        packages = json.loads(lock.read_bytes())["packages"]
        del packages[""]
        assert packages
        for name, package in packages.items():
            assert "integrity" in package, name
            assert "resolved" not in package, name


def test_each_class_name_has_one_meaning():
    sources = [p for p in (ROOT / "src").rglob("*.py") if "generated" not in p.parts]
    names = [n for p in sources for n in re.findall(r"^class _?(\w+)", p.read_text("utf-8"), re.M)]
    # Each of these does the same job in several packages.
    alike = {"App", "ApprovalMiddleware", "UnguardedError"}
    assert {name for name in names if names.count(name) > 1} == alike
