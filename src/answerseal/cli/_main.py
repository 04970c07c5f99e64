"""The command group: finds each command, and turns errors into exit codes."""

import importlib
import os
import sys
from typing import Any

import click

from answerseal import AnswersealError, InvalidInputError, __version__
from answerseal._verification import ed25519
from answerseal.cli._output import BAD_INPUT, REJECTED, report_error, wants_json

INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE

_HELP = frozenset(("-h", "--help"))
_HELP_AMONG_OTHERS = "answerseal.help"

# Each is the click command of that name in `answerseal.cli._<module>`, imported only when used.
_COMMANDS = {
    "keygen": "keys",
    "keys": "keys",
    "mint": "sign",
    "sign": "sign",
    "verify": "verify",
    "inspect": "inspect",
    "demo": "demo.command",
    "vectors": "vectors",
    "policy": "policy",
    "up": "up",
    "serve": "serve",
    "edges": "credentials",
    "workers": "credentials",
    "ask": "ask",
    "inbox": "inbox.command",
    "grants": "grants",
    "web": "web",
    "mcp-proxy": "mcp_proxy",
    "hook": "hook",
    "rules": "rules",
    "export": "store",
    "purge": "store",
    "log": "log",
    "backup": "backup",
    "restore": "backup",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"answerseal.cli._{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A script's `"$artifact"` may be `--help`, and its exit code must not say "verified"."""
        ours = args[: args.index("--")] if "--" in args else args
        ctx.meta[_HELP_AMONG_OTHERS] = not (_HELP.isdisjoint(ours) or self._are_names(ctx, args))
        return super().parse_args(ctx, args)

    def _are_names(self, ctx: click.Context, args: list[str]) -> bool:
        command: click.Command | None = self
        for word in (word for word in args if word not in _HELP):
            command = command.get_command(ctx, word) if isinstance(command, click.Group) else None
        return command is not None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit as end:
            if end.exit_code or not ctx.meta[_HELP_AMONG_OTHERS]:
                raise
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo(err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # a reader such as `head` went away
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(BROKEN_PIPE)
        except click.UsageError as error:
            if not wants_json():
                raise
            report_error(ctx, InvalidInputError("usage", error.format_message()))
            ctx.exit(BAD_INPUT)
        except (InvalidInputError, OSError) as error:
            report_error(ctx, error)
            ctx.exit(BAD_INPUT)
        except MemoryError:
            report_error(ctx, InvalidInputError("input", "needs more memory than there is"))
            ctx.exit(BAD_INPUT)
        except AnswersealError as error:
            report_error(ctx, error)
            ctx.exit(REJECTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    f"{__version__}\nVerifies Ed25519 with {ed25519.IN_USE}", prog_name="answerseal"
)
def cli() -> None:
    """Sign and verify what people tell AI agents.

    Exit codes: 0 done, 1 rejected, 2 bad usage or input.
    """


def main() -> None:
    """Run the command line and exit."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="answerseal")
