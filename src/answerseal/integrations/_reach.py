"""Whether a function's code can reach a class, or an instance of it, by the names that it uses.

The gate asks this of a rule's function that has raised. A plain predicate that raises asks for
approval. One that could have given a stricter `Rule` must refuse the call instead, or a model could
turn two approvers into one by sending an argument of the wrong type.
"""

import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, MethodType

_MOST = 100_000


def can_reach(function: object, kind: type) -> bool:
    """It follows helpers, attributes and containers. With too much to follow, it says True."""
    todo: list[tuple[object, frozenset[str]]] = [(function, frozenset())]
    seen: dict[tuple[int, frozenset[str]], object] = {}
    while todo:
        item, names = todo.pop()
        if item is kind or isinstance(item, kind) or len(seen) > _MOST:
            return True
        if (id(item), names) in seen or _is_a_dead_end(item):
            continue
        seen[id(item), names] = item
        if inspect.isfunction(item):
            names = frozenset(_names(item.__code__))
            if kind.__name__ in names or kind.__name__ in str(item.__annotations__.get("return")):
                return True
        elif inspect.ismethod(item):  # Its code may use any attribute of its object.
            code = getattr(item.__func__, "__code__", None)
            names |= frozenset(_names(code) if code else ())
        todo += [(each, names) for each in _next_to(item, names)]
    return False


def _is_a_dead_end(item: object) -> bool:
    """Plain values and the standard library's own code lead to nothing of the user's."""
    if inspect.isfunction(item) and not hasattr(item, "__wrapped__"):
        return str(item.__module__).partition(".")[0] in sys.stdlib_module_names
    if inspect.ismodule(item):
        return item.__name__.partition(".")[0] in sys.stdlib_module_names
    return isinstance(item, str | bytes | int | float)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _next_to(item: object, names: frozenset[str]) -> Iterator[object]:
    if inspect.isfunction(item):
        yield from (item.__globals__[name] for name in names if name in item.__globals__)
        yield from (item.__defaults__, item.__kwdefaults__, inspect.getclosurevars(item).nonlocals)
    elif inspect.ismethod(item):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, functools.partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, dict | list | tuple | set | frozenset):
        yield from list(item.values() if isinstance(item, dict) else item)
    else:
        for name in (*names, "__call__", "__wrapped__"):
            found = inspect.getattr_static(item, name, None)
            found = found.fget if isinstance(found, property) else found
            if inspect.isfunction(found) and not inspect.ismodule(item):
                found = MethodType(found, item)
            yield found
