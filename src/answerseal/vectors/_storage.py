"""Vector files: their bytes, and reading them back."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from answerseal import _files
from answerseal._encoding.display import quoted
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal.vectors import _runs
from answerseal.vectors._schema import Json, check_case, members

SCHEMA = "answerseal-vectors-1"
_FILE_BYTES = 64 * 1024 * 1024


def as_path(field: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise InvalidInputError(field, "must be a path")
    return Path(value)


def render(description: str, cases: Iterable[Json]) -> bytes:
    """A file's bytes: ASCII, with a line for each member of a case and each traced string."""
    body = ",\n".join(_render_case(_runs.pack(case)) for case in cases)
    head = f'"schema": "{SCHEMA}",\n"description": {json.dumps(description)}'
    return f'{{\n{head},\n"cases": [\n{body}\n]\n}}\n'.encode("ascii")


def _render_case(case: Json) -> str:
    lines = [f' "{name}": {_compact(value)}' for name, value in case.items() if name != "trace"]
    if "trace" in case:
        trace = ",\n".join(f'  "{name}": {_compact(data)}' for name, data in case["trace"].items())
        lines.append(f' "trace": {{\n{trace}\n }}')
    return "{\n" + ",\n".join(lines) + "\n}"


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def write(folder: Path, files: dict[str, bytes]) -> list[Path]:
    """Replaces earlier vector files, but writes nothing if a name is taken by anything else."""
    paths = [folder / name for name in files]
    try:
        for path in paths:
            if path.exists() and not _is_vector_file(path):
                problem = f"{_files.describe(path)} exists and is no vector file; it is kept"
                raise InvalidInputError("out", problem)
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            path.write_bytes(files[path.name])
    except OSError as error:
        problem = f"cannot write into {_files.describe(folder)}: {error.strerror}"
        raise InvalidInputError("out", problem) from None
    return paths


def _is_vector_file(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(128)
    return not start or SCHEMA.encode() in start


def read(path: Path) -> list[Json]:
    """Every case of a file, or of a folder's `.json` files, checked but still packed."""
    cases: dict[str, Json] = {}
    for file in _vector_files(path):
        name = _files.describe(file)
        text = _files.read_text(file, "vectors", _FILE_BYTES)
        if not text.strip():
            raise InvalidInputError(name, "is empty")
        document = parse_document(text, name)
        if not isinstance(document, dict) or document.get("schema") != SCHEMA:
            raise InvalidInputError(name, f'is no vector file: its "schema" must be "{SCHEMA}"')
        listed = members(document, name, ("schema", "description", "cases"))["cases"]
        if not isinstance(listed, list):
            raise InvalidInputError(f"{name}: cases", "must be a list")
        for i, case in enumerate(listed):
            where = f"{name}: cases[{i}]"
            case_id = check_case(_runs.unpack(case, where), where)["id"]
            if case_id in cases:
                raise InvalidInputError(where, f"repeats the id {quoted(case_id, 100)}")
            cases[case_id] = case
    if not cases:
        raise InvalidInputError("vectors", f"{_files.describe(path)} holds no vectors")
    return list(cases.values())


def _vector_files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        problem = f"cannot read {_files.describe(path)}: {error.strerror}"
        raise InvalidInputError("vectors", problem) from None
    # Archives made on macOS hold a hidden "._name.json" beside each file.
    return [path / name for name in names if name.lower().endswith(".json") and name[0] != "."]
