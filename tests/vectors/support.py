import json
from functools import cache

from answerseal.vectors import _runs, _storage
from tests.support import ROOT

VECTORS = ROOT / "vectors" / "v1"


@cache
def cases(file="", operation=None):
    """The committed cases of one file, or of all but the megabyte-sized `arguments`, expanded."""
    packed = _storage.read(VECTORS / f"{file}.json" if file else VECTORS)
    wanted = (case for case in packed if file or not case["id"].startswith("arguments/"))
    return [_runs.unpack(case, "case") for case in wanted if operation in (None, case["operation"])]


def write(path, listed, **members):
    document = {"schema": _storage.SCHEMA, "description": "", "cases": listed, **members}
    path.write_text(json.dumps(document))
    return path
