"""The public API as a table of facts, and how two such tables differ.

A fact is one name, parameter or flag, so that a new optional one changes no other line.
"""

import re
from pathlib import Path

SNAPSHOT = Path(__file__).with_name("snapshot.txt")
_HEADER = "# The public API. Do not edit: `make api` writes this, and a test compares it.\n"
_SEPARATOR = " :: "


def write(facts):
    return _HEADER + "".join(f"{name}{_SEPARATOR}{facts[name]}\n" for name in sorted(facts))


def read(text):
    return dict(line.split(_SEPARATOR, 1) for line in text.splitlines() if line[0] != "#")


def compare(old, new):
    """The changes that may break a user, and those that only add, as lines."""
    breaks, additions = [], []
    for name in sorted(old.keys() | new.keys()):
        if name not in new:
            breaks.append(f"removed {name}: {old[name]}")
        elif name not in old:
            # Callers of an existing function must now pass it, or implementers provide it.
            if new[name].startswith("required") and _owner(name) in old:
                breaks.append(f"now needs {name}: {new[name]}")
            else:
                additions.append(f"{name}: {new[name]}")
        elif old[name] != new[name]:
            breaks.append(f"changed {name}\n      was {old[name]}\n      now {new[name]}")
    return breaks, additions


def _owner(name):
    return re.sub(r"(\(\w+\)| \S+|\.\w+)$", "", name)


def explain(old, new):
    """Nothing if they agree."""
    breaks, additions = compare(old, new)
    parts = {"BREAKS (removed or changed)": breaks, "Additions": additions}
    return "\n".join(
        "\n  ".join([f"{title}: {len(lines)}", *lines]) for title, lines in parts.items() if lines
    )
