"""Whether a command has no settings at all, and so uses the folder of `answerseal up`."""

import os

import click

from answerseal import printable
from answerseal.cli import _home
from answerseal.cli._home import Home

_FLAGS = {"--server", "--bearer-file", "--no-bearer", "--ca-cert", "--allow-plain-http", "--keys"}
_FLAGS |= {"--keyring", "--store", "--state", "--tenant", "--url"}
# These start a deployment in the current folder.
_NEVER = "serve", "web", "restore"
_DECIDED = "answerseal.home"


def implied_home(*other_flags: str) -> Home | None:
    """A deployment's files in the current folder count as settings. Standard error names it."""
    ctx = click.get_current_context()
    if _DECIDED not in ctx.meta:
        given = {
            flag
            for option in ctx.command.params
            if ctx.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
            for flag in option.opts
        }
        is_here = any(map(os.path.lexists, (_home.STORE, _home.STATE, _home.KEYRING, _home.KEYS)))
        has_settings = is_here or not given.isdisjoint({*_FLAGS, *other_flags})
        found = None if has_settings or ctx.command.name in _NEVER else _home.implied()
        ctx.meta[_DECIDED] = found
        if found:
            click.echo(f"Using the folder of `answerseal up`, {printable(found.folder)}", err=True)
    home: Home | None = ctx.meta[_DECIDED]
    return home
