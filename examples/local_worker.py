"""The worker that the agent examples share. It finds what `answerseal serve` leaves in a folder."""

import os
import sys

from answerseal import AnswersealError, KeySet, Verifier
from answerseal.remote import RemoteKeySet
from answerseal.service import Worker, open_store


def local_worker() -> Worker:
    source = os.environ.get("ANSWERSEAL_KEYS", "").strip()
    try:
        if source.startswith(("http://", "https://")):
            keys = RemoteKeySet(source)
            keys.refresh()
        else:
            keys = KeySet.from_env() if source else KeySet.load("jwks.json")
        store = open_store(os.environ.get("ANSWERSEAL_STORE") or "sqlite:///answerseal.db")
    except AnswersealError as error:
        sys.exit(f"{error}\nStart `answerseal serve` in this folder first.")
    return Worker(store, Verifier(keys))
