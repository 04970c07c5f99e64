"""The `answerseal` command. Its flags are public; its Python names, but for `main`, are not."""

from answerseal.cli._main import main

__all__ = ["main"]
