"""Walks a package's public modules and its command line, and lists what users can depend on."""

import ast
import dataclasses
import enum
import importlib
import inspect
import pkgutil
import textwrap
import typing
from functools import cached_property

import click

from tools.api.spelling import annotation, value

_SPECIAL = {
    f"__{name}__"
    for names in ("init call bool eq len iter contains getitem", "enter exit aenter aexit aiter")
    for name in names.split()
}


def survey():
    """Every fact, and the modules that cannot be imported for want of an extra."""
    from answerseal.cli._main import cli

    missing = {}
    return dict([*modules("answerseal", missing), *commands(cli, "$ answerseal")]), missing


def modules(name, missing):
    package = name.partition(".")[0]
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        cause = error.name or getattr(error.__cause__ or error.__context__, "name", None)
        if not cause or cause.partition(".")[0] == package:
            raise
        missing[name] = cause
        return
    if not hasattr(module, "__all__"):
        raise ValueError(f"{name} has no __all__; give it one, or start its name with _")
    yield name, "module"
    for export in module.__all__:
        if not inspect.ismodule(item := getattr(module, export)):
            yield from _export(f"{name}.{export}", item, package)
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not child.name.startswith("_"):
            yield from modules(f"{name}.{child.name}", missing)


def _export(name, item, package):
    if typing.get_origin(item):
        yield name, f"type {annotation(item)}"
    elif inspect.isclass(item):
        yield from _class(name, item, package)
    elif inspect.isroutine(item):
        yield from _function(name, item, "function")
    else:
        yield name, f"constant = {value(item)}"


def _function(name, function, kind, skip=0):
    signature = inspect.signature(function)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(
        inspect.unwrap(function)
    ):
        kind += ", async"
    yield name, kind + _typed(signature.return_annotation, " -> ")
    for place, parameter in enumerate(list(signature.parameters.values())[skip:], 1):
        if parameter.name.startswith("_") and parameter.kind == parameter.KEYWORD_ONLY:
            continue
        how = parameter.kind.description + _typed(parameter.annotation)
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            how = f"#{place} {how}"
        if parameter.default is not parameter.empty:
            how = f"{how} = {value(parameter.default)}"
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            how = f"required {how}"
        yield f"{name}({parameter.name})", how


def _typed(hint, lead=": "):
    return "" if hint is inspect.Signature.empty else lead + annotation(hint)


def _class(name, cls, package):
    own = [base for base in reversed(cls.__mro__) if base.__module__.split(".")[0] == package]
    is_protocol = typing.Protocol in cls.__bases__
    kind = "protocol" if is_protocol else "class"
    if dataclasses.is_dataclass(cls):
        kind = "frozen dataclass" if cls.__dataclass_params__.frozen else "dataclass"
    yield name, kind
    # What other libraries' classes bring varies with their versions, so only their names count.
    for base in dict.fromkeys(base for each in own for base in each.__bases__):
        exported = base.__name__ in importlib.import_module(package).__all__
        if base is not object and (base not in own or exported or issubclass(base, Exception)):
            yield f"{name} <{base.__name__}>", "base"
    if issubclass(cls, enum.Enum):
        for member, item in cls.__members__.items():
            yield f"{name}.{member}", f"member = {value(item.value)}"
        return
    duty = "required " * is_protocol
    members, attributes = {}, {}
    for base in own:
        members |= vars(base)
        attributes |= dict.fromkeys(_assigned(base), inspect.Signature.empty)
        attributes |= inspect.get_annotations(base)
    fields = {field.name for field in dataclasses.fields(cls)} if "dataclass" in kind else ()
    for attribute, hint in attributes.items():
        if not attribute.startswith("_"):
            members.pop(attribute, None)
            role = "field" if attribute in fields else "attribute"
            yield f"{name}.{attribute}", duty + role + _typed(hint)
    for member, item in members.items():
        if not member.startswith("_") or (member in _SPECIAL and _is_ours(item, package)):
            needed = "required " if getattr(item, "__isabstractmethod__", False) else duty
            yield from _member(f"{name}.{member}", item, needed)
            if part := _unexported_part(item, name, package):
                yield from list(_class(f"{name}.{member}", part, package))[1:]


def _unexported_part(item, owner, package):
    """The class of a property such as `ControlPlane.questions`, if nothing else lists it."""
    part = isinstance(item, property) and inspect.signature(item.fget).return_annotation
    if inspect.isclass(part) and _is_ours(part, package):
        homes = package, owner.rpartition(".")[0]
        if not any(part.__name__ in importlib.import_module(home).__all__ for home in homes):
            return part
    return None


def _is_ours(function, package):
    return str(getattr(function, "__module__", "")).split(".")[0] == package


def _member(name, item, duty):
    if isinstance(item, property | cached_property):
        getter = item.fget if isinstance(item, property) else item.func
        yield name, f"{duty}property{_typed(inspect.signature(getter).return_annotation)}"
        if getattr(item, "fset", None):
            yield f"{name} =", "settable"
    elif isinstance(item, classmethod | staticmethod):
        skip = isinstance(item, classmethod)
        yield from _function(name, item.__func__, duty + type(item).__name__, skip)
    elif inspect.isfunction(item):
        yield from _function(name, item, f"{duty}method", skip=1)
    else:
        yield name, f"{duty}constant = {value(item)}"


def _assigned(cls):
    """The attributes that a class's own `__init__` sets, such as an error's `code`."""
    try:
        source = inspect.getsource(vars(cls)["__init__"])
    except (KeyError, OSError, TypeError):  # it has none, or a generated one
        return []
    return [
        node.attr
        for node in ast.walk(ast.parse(textwrap.dedent(source)))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    ]


def commands(command, name):
    yield name, "command"
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    for place, argument in enumerate(arguments, 1):
        yield from _parameter(f"{name} #{place}", argument)
    for option in command.params:
        if option not in arguments:
            for spelling in option.opts + option.secondary_opts:
                yield from _parameter(f"{name} {spelling}", option)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            try:
                child = command.get_command(context, word)
            except ModuleNotFoundError as error:
                if ".cli._" not in error.name:
                    raise
                continue  # listed without a module: if it ever worked, it shows as removed
            yield from commands(child, f"{name} {word}")


def _parameter(name, param):
    info = param.to_info_dict()
    kind = info["type"]
    words = ["required"] * param.required + ["flag" if info.get("is_flag") else kind["name"]]
    words += ["repeatable"] * (param.multiple or param.nargs == -1)
    words += [f"{bound} {kind[bound]}" for bound in ("min", "max") if kind.get(bound) is not None]
    # click's releases spell "no default" in several ways.
    if not any(info["default"] is nothing for nothing in (None, False)) and info["default"] != ():
        words.append(f"default {value(info['default'])}")
    if param.envvar:
        words.append(f"from {value(param.envvar)}")
    yield name, ", ".join(words)
    for choice in kind.get("choices", ()):
        yield f"{name}={choice}", "choice"
