"""The `answerseal` command. Its flags are public; its Python names, but for `main`, are not."""

import sys
from contextlib import suppress

__all__ = ["main"]


def main() -> None:
    """Run the command line and exit."""
    if sys.argv[1:2] != ["hook"]:
        from answerseal.cli._main import main as run_command

        return run_command()

    # A hook's host runs the tool after any exit code but 0 and 2, so every failure is a 2.
    try:
        from answerseal.cli._hook_start import run_hook

        return run_hook(sys.argv[2:])
    except SystemExit as end:
        if not end.code:
            raise
    except BaseException as error:
        from answerseal import AnswersealError, printable

        # Any other error's text may quote the call, or a secret.
        named = isinstance(error, AnswersealError | ImportError)
        cause = printable(str(error)) if named else f"the hook failed with {type(error).__name__}"
        with suppress(OSError, ValueError):
            print(f"Error: {cause}", file=sys.stderr, flush=True)
    sys.exit(2)
