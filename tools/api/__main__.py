"""Write the snapshot and the reference page, and say what changed."""

import sys

from tools import api
from tools.api import reference
from tools.api.surface import survey

facts, missing = survey()
if missing:
    sys.exit(f"Install every extra first. These cannot be imported: {missing}")
old = api.read(api.SNAPSHOT.read_text(encoding="utf-8")) if api.SNAPSHOT.exists() else {}
api.SNAPSHOT.write_text(api.write(facts), encoding="utf-8", newline="\n")
reference.PAGE.write_text(reference.write(facts), encoding="utf-8", newline="\n")
print(api.explain(old, facts) or "The public API is unchanged.")
