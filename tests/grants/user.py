"""Uses a grant from 25 threads at once, over and over, and notes each run in a shared file.

Usage: python -m tests.grants.user STORE_URL FOLDER
"""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from answerseal import KeySet, Verifier
from answerseal.service import ClaimError, Worker, open_store
from tests.grants.helpers import at, use


def main(url, folder):
    worker = Worker(open_store(url), Verifier(KeySet.load(f"{folder}/jwks.json")))
    journal = os.open(f"{folder}/journal", os.O_WRONLY | os.O_APPEND)

    numbers = itertools.count()

    def go_on(thread):
        while True:
            name = f"{os.getpid()}-{thread}-{next(numbers)}"
            os.write(journal, f"began {name}\n".encode())
            try:
                use(worker, at(name))
            except ClaimError as error:
                return error.code
            os.write(journal, f"ran {name}\n".encode())

    with ThreadPoolExecutor(25) as pool:
        print(*set(pool.map(go_on, range(25))))


if __name__ == "__main__":
    main(*sys.argv[1:])
