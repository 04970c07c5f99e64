"""Templates and static files.

Every string that a template prints has its markup escaped, and its hidden characters too. No
template turns that off. The filters of `_marks` draw hidden characters as marks, and `escape` keeps
them, which only a text box needs.
"""

import functools
from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import sha256
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from answerseal import printable
from answerseal._wire import grant_words, legible
from answerseal.web import _marks
from answerseal.web._site import Site

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_UNITS = (24 * 60 * 60, "day"), (60 * 60, "hour"), (60, "minute")
_LAST_SECOND = 253_402_300_799  # Of the year 9999. A request's times are not signed.


class Templates:
    def __init__(self, site: Site, now: Callable[[], int]) -> None:
        self._now = now
        files = (resources.files("answerseal.web") / "static").iterdir()
        typed = ((each, _TYPES.get(each.name.rpartition(".")[2])) for each in files)
        found = {each.name: (each.read_bytes(), kind) for each, kind in typed if kind}
        # The scripts import each other, so they share one version.
        version = sha256(repr(sorted(found.items())).encode()).hexdigest()[:12]
        self.static = {f"{version}/{name}": file for name, file in found.items()}
        self._common = {"site": site, "static": f"{site.path}/static/{version}"}

    def render(self, template: str, **values: Any) -> str:
        found = _templates().get_template(f"{template}.html")
        return found.render(self._common | values, now=self._now())


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("answerseal.web"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(marked=_marks.marked, prose=_marks.prose, code=_marks.code)
    templates.filters.update(link_host=_marks.link_host, date=_date, strict=printable)
    templates.filters.update(span=_span, iso=_iso, names=_names, count=_count)
    templates.filters.update(lifetime=grant_words.lifetime)
    return templates


def _visible(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return legible.prose(str(value)) if is_text else value


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _span(seconds: int) -> str:
    """A length of time, rounded down."""
    for size, unit in _UNITS:
        if seconds >= size:
            return _count(seconds // size, unit)
    return "under a minute"


def _names(people: tuple[str, ...]) -> str:
    shown = [*people[:3], f"{len(people) - 3} others"] if len(people) > 4 else list(people)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _iso(moment: int) -> str:
    return datetime.fromtimestamp(min(max(moment, 0), _LAST_SECOND), UTC).isoformat()


def _date(moment: int) -> str:
    return f"{datetime.fromisoformat(_iso(moment)):%d %B %Y, %H:%M} UTC".lstrip("0")
