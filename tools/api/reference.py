"""Writes docs/api.md from the code: each public name, its signature and its docstring."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import textwrap
import typing
from pathlib import Path

from answerseal._verification.results import Result

PAGE = Path(__file__).resolve().parents[2] / "docs" / "api.md"

_OPENING = """\
# API reference

`make api` writes this page from the code, and a test fails if it is not current. Start with
[the concepts](concepts.md) and a guide, and come here to look a name up.

A name is public if a module without a leading underscore lists it in `__all__`. An async twin takes
the same arguments, and has the same methods, to be awaited. A method that is shown without words is
as its namesake above. Every error derives from `AnswersealError`.
"""
_VALUES = (
    "These classes have `to_dict`, `to_json`, `from_dict` and `from_json`, which lose nothing and "
    "refuse unknown members: {}. The result of a verification has only `to_dict`."
)
_FIRST = ["", "signing", "remote", "policy", "log", "service"]
_OF_EVERY_VALUE = {"to_dict", "to_json", "from_dict", "from_json"}


def public_modules(name="answerseal"):
    """Every module without a leading underscore. Importing them needs every extra."""
    yield name
    for child in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", [])):
        if not child.name.startswith("_"):
            yield from public_modules(f"{name}.{child.name}")


def write():
    modules = sorted(set(public_modules()) - {"answerseal.cli"}, key=_place)
    links = ", ".join(f"[`{name}`](#{name.replace('.', '')})" for name in modules)
    parts, seen, values = [textwrap.fill(f"The modules are {links}.", 100) + "\n"], {}, []
    for name in modules:
        module = importlib.import_module(name)
        parts.append(f"## `{name}`\n\n{_summary(module)}\n")
        for export in module.__all__:
            item = getattr(module, export)
            if not (inspect.ismodule(item) or id(item) in seen or _is_plain_twin(export, module)):
                seen[id(item)] = export
                parts.append(_entry(export, item, module, seen))
                if _is_value(item):
                    values.append(f"`{export}`")
    listed = textwrap.fill(_VALUES.format(", ".join(values)), 100) + "\n"
    return "\n".join([_OPENING, listed, *parts])


def _is_plain_twin(name, module):
    """Whether all there is to say of it is that it is another class's async twin."""
    twin, other = getattr(module, name, None), getattr(module, name.removeprefix("Async"), None)
    if twin is None or other in (None, twin):
        return False
    return signature(twin) == signature(other) and not re.search("hook|tool", _summary(twin))


def _is_value(kind):
    return all(hasattr(kind, name) for name in _OF_EVERY_VALUE)


def _place(module):
    """The core comes first, so that a name which several modules offer is shown at its home."""
    parent = [*module.split("."), ""][1]
    return (_FIRST.index(parent) if parent in _FIRST else len(_FIRST)), module


def _entry(name, item, module, seen):
    if typing.get_origin(item) or not callable(item):
        return f"### `{name}`\n\nA type or a constant.\n"
    if not inspect.isclass(item):
        return f"### `{name}`\n\n`{name}{signature(item)}`\n\n{_summary(item)}\n"
    lines = [f"### `{name}`\n"]
    if is_made_by_users(item):
        lines.append(f"`{name}{signature(item)}`\n")
    if summary := _summary(item):
        lines.append(summary + "\n")
    if _is_plain_twin(f"Async{name}", module):
        lines.append(f"Its async twin is `Async{name}`.\n")
    if dataclasses.is_dataclass(item) and not is_made_by_users(item):
        names = [f"`{field.name}`" for field in dataclasses.fields(item) if field.name[0] != "_"]
        lines.append(textwrap.fill(f"Fields: {', '.join(names)}.", 100) + "\n")
    is_twin = name.startswith("Async") and hasattr(module, name.removeprefix("Async"))
    if not is_twin and (members := list(_members(item))):
        repeated = [line for line in members if line in seen]
        if len(repeated) > 4:
            lines.append(
                f"It shares the methods of `{seen[repeated[0]]}` that are not shown here.\n"
            )
            members = [line for line in members if line not in seen]
        seen.update({line: name for line in members if line not in seen})
        if members:
            lines.append("\n".join(_said_once(line, seen) for line in members) + "\n")
    return "\n".join(lines)


def _said_once(member, seen):
    shown, _, words = member.partition("\n")
    key = re.search(r"(\w+)[(`]", shown)[1], words
    is_new = key not in seen
    seen[key] = True
    return member if is_new else shown


def is_made_by_users(kind):
    """Results and errors come from the library, so their constructors are left out."""
    if issubclass(kind, Exception) or "__init__" not in _own_names(kind):
        return False
    if typing.Protocol in kind.__bases__:
        return False
    if dataclasses.is_dataclass(kind):
        return hasattr(kind, "from_dict") or kind.__name__ in ("Rule", "KeptCheckpoint")
    return bool(inspect.signature(kind).parameters)


def _own_names(kind):
    """Names from the project's own classes, and not from a framework's that it extends."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("answerseal")]
    # A framework calls its hooks, and users do not, so our overrides of them are left out too.
    hooks = {name for base in kind.__mro__ if base not in ours for name in vars(base)}
    names = dict.fromkeys(name for base in ours for name in vars(base))
    return [name for name in names if name == "__init__" or name not in hooks]


def _members(kind, prefix=""):
    is_described_above = _is_value(kind) or issubclass(kind, Result)
    for name in _own_names(kind):
        member = inspect.getattr_static(kind, name)
        if name.startswith("_") or (name in _OF_EVERY_VALUE and is_described_above):
            continue
        if isinstance(member, property):
            inner = inspect.signature(member.fget).return_annotation
            if kind.__name__ == "ControlPlane" and name != "log":  # These have no public class.
                yield from _members(inner, f"{name}.")
            else:
                yield f"- `{prefix}{name}`{_after(member)}"
        elif inspect.isroutine(method := getattr(kind, name)) and inspect.getdoc(method):
            is_bound = inspect.ismethod(method) or isinstance(member, staticmethod)
            owner = f"{kind.__name__}." if is_bound else prefix
            yield f"- `{owner}{name}{signature(method, skip=not is_bound)}`{_after(method)}"


def signature(function, skip=False):
    parameters = list(inspect.signature(function).parameters.values())[int(skip) :]
    shown, starred = [], False
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            shown.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        starred = starred or parameter.kind in (parameter.VAR_POSITIONAL, parameter.KEYWORD_ONLY)
        default = "" if parameter.default is parameter.empty else f"={_default(parameter.default)}"
        shown.append(stars + parameter.name + default)
    return f"({', '.join(shown)})"


def _default(item):
    return f"{item.__module__}.{item.__name__}" if callable(item) else ascii(item)


def _summary(item):
    """A docstring's prose. A module's and a member's is cut to the first paragraph."""
    paragraphs = (inspect.cleandoc(item.__doc__ or "")).split("\n\n")
    if dataclasses.is_dataclass(item) and paragraphs[0].startswith(f"{item.__name__}("):
        return ""
    kept = paragraphs if inspect.isclass(item) or inspect.isroutine(item) else paragraphs[:1]
    return "\n\n".join(text for text in kept if not text.startswith(" "))


def _after(member):
    first = re.sub(r"\s+", " ", (inspect.getdoc(member) or "").split("\n\n")[0])
    return (
        "\n" + textwrap.fill(first, 100, initial_indent="  ", subsequent_indent="  ")
        if first
        else ""
    )
