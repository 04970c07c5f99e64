"""Types and values as text that is the same on every Python, which `repr` is not."""

import enum
import types
import typing
from collections.abc import Mapping


def annotation(hint):
    """Classes go by their bare names: the private module that defines one is no part of the API."""
    if isinstance(hint, typing.ForwardRef):
        hint = hint.__forward_arg__
    if isinstance(hint, str):
        return hint
    if hint is None or hint is types.NoneType:
        return "None"
    if hint is Ellipsis:
        return "..."
    if isinstance(hint, list):
        return f"[{', '.join(map(annotation, hint))}]"
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(map(annotation, args), key=lambda name: (name == "None", name)))
    if origin is typing.Literal:
        return f"Literal[{', '.join(sorted(map(value, args)))}]"
    if origin is typing.Annotated:
        return annotation(args[0])
    if args:
        return f"{annotation(origin)}[{', '.join(map(annotation, args))}]"
    return getattr(hint, "__name__", type(hint).__name__)


def value(item):
    if isinstance(item, enum.Enum):
        return f"{type(item).__name__}.{item.name}"
    if item is None or isinstance(item, str | bytes | int | float):
        return ascii(item)
    if isinstance(item, tuple | list):
        return f"({', '.join(map(value, item))})"
    if isinstance(item, set | frozenset):
        return f"{{{', '.join(sorted(map(value, item)))}}}"
    if isinstance(item, Mapping):
        return f"{{{', '.join(sorted(f'{value(k)}: {value(v)}' for k, v in item.items()))}}}"
    return f"<{getattr(item, '__name__', type(item).__name__)}>"
