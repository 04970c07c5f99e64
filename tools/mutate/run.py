"""Mutate the code that verifies and the rules, in a copy, and fail on any unexplained survivor."""

import argparse
import ast
import difflib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

from mutmut.stats import status_by_exit_code

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COPY = ROOT / "build" / "mutate"
PACKAGE = "src/answerseal"

VECTORS = "tests/verification/test_vector_files.py"


def modules(folder):
    paths = sorted((ROOT / PACKAGE / folder).glob("*.py"))
    return [f"{folder}/{path.name}" for path in paths if path.name != "__init__.py"]


GRANTS = [*modules("grants"), "_format/grants.py", "_model/scope.py", "_model/grant_offer.py"]

# Each group of files, with the tests that must kill its mutants. A group is a run of its own,
# because mutmut starts by running all of its tests twice.
GROUPS = [
    (
        modules("_rules"),
        [
            f"tests/rules/test_{name}.py"
            for name in (
                "check",
                "claude_names",
                "file",
                "names",
                "paths",
                "shell",
                "starters",
                "verdict",
                "wording",
            )
        ]
        + ["tests/grants/test_scopes.py"],
    ),
    (
        GRANTS,
        ["tests/grants/test_library.py", "tests/verification/test_boundaries.py", VECTORS],
    ),
    (
        [*modules("policy"), "_format/passkey_vote.py"],
        [
            "tests/policy",
            "tests/verification/test_boundaries.py",
            "tests/verification/test_following.py",
            VECTORS,
        ],
    ),
    (
        [f"_format/{name}.py" for name in ("payloads", "reader", "votes")],
        [
            "tests/format/test_reader.py",
            "tests/format/test_payloads.py",
            "tests/policy/test_quorum.py",
            "tests/verification/test_boundaries.py",
        ],
    ),
    (
        [*modules("log"), *(f"_format/{name}.py" for name in ("checkpoint", "log", "merkle"))],
        [
            *(f"tests/log/test_{name}.py" for name in ("bounds", "entries", "merkle", "verifier")),
            VECTORS,
        ],
    ),
    (
        [
            *(f"_encoding/{name}.py" for name in ("base64url", "cbor", "digest", "jcs")),
            *(f"_format/{n}.py" for n in ("compact", "domains", "envelope")),
            *(name for name in modules("_model") if name not in (*GRANTS, "_model/pydantic.py")),
            *(f"_verification/{name}.py" for name in ("ed25519", "edge", "steps", "verifier")),
            "signing/_replies.py",
            "signing/_signer.py",
        ],
        [
            "tests/format",
            "tests/verification",
            "tests/grants/test_library.py",
            "tests/signing/test_replies.py",
            "tests/signing/test_signer.py",
            "tests/signing/test_signer_compact.py",
            "tests/signing/test_timed_signer.py",
            "tests/model",
            "tests/encoding",
        ],
    ),
]
# No kill may depend on data that a fresh clone lacks.
ENVIRONMENT = os.environ | {"ANSWERSEAL_TEST_DATA": str(COPY / "absent")}


def make_copy(targets, tests):
    shutil.rmtree(COPY, ignore_errors=True)
    for name in ("src", "tests", "docs", "vectors"):
        ignore = shutil.ignore_patterns("__pycache__", "node_modules")
        shutil.copytree(ROOT / name, COPY / name, ignore=ignore)
    settings = {
        "source_paths": ["src"],
        "only_mutate": [f"{PACKAGE}/{target}" for target in targets],
        "also_copy": ["docs", "vectors"],
        "pytest_add_cli_args_test_selection": tests,
        "pytest_add_cli_args": ["--tb=no", "-p", "no:cacheprovider", "-p", "__main__"],
        "disable_mutation_types": ["string.lower", "string.upper"],
        "use_git_change_detection": False,
        "track_dependencies": False,
    }
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    project = (ROOT / "pyproject.toml").read_text("utf-8")
    (COPY / "pyproject.toml").write_text("\n".join([project, "[tool.mutmut]", *lines]), "utf-8")


def run_mutmut(targets, jobs):
    """Yield each mutant's status, and its description if it was not killed."""
    command = [sys.executable, HERE / "mutants.py", "run", "--max-children", str(jobs)]
    environment = ENVIRONMENT | {"HYPOTHESIS_PROFILE": "mutate"}
    log = COPY / "mutmut.log"
    print(f"Running mutmut; its progress is in {log.relative_to(ROOT)}", flush=True)
    with log.open("w") as output:
        if subprocess.call(command, cwd=COPY, env=environment, stdout=output, stderr=output):
            sys.exit("mutmut failed; see its log")
    for target in targets:
        path = COPY / "mutants" / PACKAGE / target
        functions = {
            node.name: node
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.FunctionDef)
        }
        results = json.loads(Path(f"{path}.meta").read_text())["exit_code_by_key"]
        for name, exit_code in results.items():
            status = status_by_exit_code[exit_code]
            yield status, status != "killed" and describe(target, functions, name)


def describe(target, functions, name):
    """Where a mutant is, and the line that it becomes: a name that outlasts edits elsewhere."""
    mangled, _, number = name.rpartition(".")[2].partition("__mutmut_")
    before, after = (
        ast.unparse(functions[f"{mangled}__mutmut_{n}"]).replace(f"__mutmut_{n}", "").splitlines()
        for n in ("orig", number)
    )
    diff = list(difflib.ndiff(before, after))
    old, new = (" ".join(line[2:].strip() for line in diff if line[0] == sign) for sign in "-+")
    change = f"without: {old}" if new == "pass" else f"never: {old}" if "if False" in new else new
    function = mangled[2:].replace("ǁ", ".")
    return f"{target} {function}", change


def read_import_time():
    """The listed changes by file. One that no longer fits its file stops the run at its start."""
    listed = tomllib.loads((HERE / "import_time.toml").read_text("utf-8"))
    for target, changes in listed.items():
        source = (ROOT / PACKAGE / target).read_text("utf-8")
        for old, _ in changes:
            if source.count(old) != 1:
                sys.exit(f"import_time.toml: {target} does not hold {old} exactly once")
    return listed


def run_import_time(listed, targets, tests):
    """The same, for patterns and tables built at import, which mutmut cannot reach."""
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "--tb=no", *tests]
    environment = ENVIRONMENT | {"PYTHONPATH": str(COPY / "src")}

    def exit_code():
        return subprocess.call(command, cwd=COPY, env=environment, stdout=subprocess.DEVNULL)

    wanted = {target: changes for target, changes in listed.items() if target in targets}
    if wanted and exit_code():
        sys.exit("the tests fail without any mutant")
    for target, changes in wanted.items():
        path = COPY / PACKAGE / target
        source = path.read_text("utf-8")
        for old, new in changes:
            path.write_text(source.replace(old, new), "utf-8")
            yield status_by_exit_code[exit_code()], (target, f"{old} becomes {new}")
        path.write_text(source, "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="only these, such as _format/envelope.py")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutants tested at once")
    options = parser.parse_args()
    at_import = read_import_time()
    listed = tomllib.loads((HERE / "equivalent.toml").read_text("utf-8"))["equivalent"]
    counts, equivalent, alive = Counter(), set(), set()
    for files, tests in GROUPS:
        chosen = [file for file in files if not options.files or file in options.files]
        if not chosen:
            continue
        equivalent |= {
            (entry["in"], change)
            for entry in listed
            for change in entry["mutants"]
            if entry["reason"] and entry["in"].split()[0] in chosen
        }
        make_copy(chosen, tests)
        results = [*run_mutmut(chosen, options.jobs), *run_import_time(at_import, chosen, tests)]
        for status, mutant in results:
            if status == "survived" and mutant in equivalent:
                status = "equivalent"
                alive.add(mutant)
            elif status != "killed":
                print(f"{status}: {mutant[0]}: {mutant[1]}", flush=True)
            counts[status] += 1
    if not counts:
        sys.exit("nothing was mutated")
    for where, change in sorted(equivalent - alive):
        print(f"listed as equivalent, but no such mutant survives: {where}: {change}")
    print(f"{counts.total():,} mutants:", ", ".join(f"{n:,} {k}" for k, n in counts.items()))
    # A mutant that hangs was noticed by the tests. Any other outcome leaves it unjudged.
    return bool(counts.keys() - {"killed", "equivalent", "timeout"} or equivalent - alive)


if __name__ == "__main__":
    sys.exit(main())
