"""The web inbox: the pages on which people answer and approve. Needs the `[web]` extra."""

from answerseal.web._app import App
from answerseal.web._people import People
from answerseal.web._state import Person

__all__ = ["App", "People", "Person"]
