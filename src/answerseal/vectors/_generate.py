"""The set of vector files."""

from collections.abc import Iterator
from pathlib import Path

from answerseal import _files, _limits
from answerseal._model import fields
from answerseal.vectors import _storage
from answerseal.vectors._cases import (
    arguments,
    binding,
    compact,
    envelope,
    grants,
    keys,
    log,
    passkeys,
    payloads,
    policies,
    quorums,
    sampled,
    signatures,
    values,
)
from answerseal.vectors._schema import Json

SEED, COUNT, MAX_COUNT = "answerseal", 4, 1000


def generate(out: _files.StrPath, *, seed: str = SEED, count: int = COUNT) -> list[Path]:
    """Write the vector files into the folder `out`, and return their paths.

    `seed` decides the keys and the sampled values, and `count` is how many samples each operation
    gets. The bytes depend on nothing else. Raises `InvalidInputError` with the cause, and never
    replaces a file that is not a vector file.
    """
    folder = _storage.as_path("out", out)
    seed = fields.text("seed", seed, _limits.TEXT_BYTES)
    count = fields.integer("count", count, 0, MAX_COUNT)
    topics = _topics(seed, count)
    descriptions = {name: description for name, (description, _) in topics.items()}
    descriptions["votes"] = "The cases of the other topics in which a vote takes part (section 10)."
    filed: dict[str, list[Json]] = {name: [] for name in descriptions}
    for topic, (_, cases) in topics.items():
        for case in cases:
            name, case_id = _place(topic, case["id"])
            filed[name].append(case | {"id": f"{name}/{case_id}"})
    files = {f"{name}.json": _storage.render(descriptions[name], filed[name]) for name in filed}
    return _storage.write(folder, files)


def _place(topic: str, case_id: str) -> tuple[str, str]:
    """A case's file and its id there. Not every verifier reads votes or grants."""
    if "grant" in case_id and topic != "grants":
        return "grants", case_id.replace("/", f"/{topic}-", 1)
    if "vote" not in case_id or topic in ("passkeys", "policies", "quorums", "log", "grants"):
        return topic, case_id
    return "votes", case_id.replace("/", f"/{topic}-", 1)


def _topics(seed: str, count: int) -> dict[str, tuple[str, Iterator[Json]]]:
    return {
        "valid": ("Each kind of artifact that verifies.", binding.valid(seed)),
        "sampled": ("Valid artifacts on values drawn from the seed.", sampled.signed(seed, count)),
        "values": ("Occurrences, questions and their limits (section 2).", values.cases(seed)),
        "arguments": ("Canonical JSON and its limits (section 3).", arguments.cases()),
        "surrogates": ("Inputs that hold a lone surrogate.", values.surrogates(seed)),
        "envelope": ("Size, spelling and layout (steps 1 and 2).", envelope.cases(seed)),
        "domains": ("Each domain offered as each other (steps 3 and 5).", envelope.crossed(seed)),
        "keys": ("Key sets and the standing of keys (section 6, step 4).", keys.cases(seed)),
        "signatures": ("Strict signatures (step 5).", signatures.cases(seed)),
        "payloads": ("Validly signed payloads and their rules (step 6).", payloads.cases(seed)),
        "binding": ("Occurrence, request and verdict (steps 7 to 9).", binding.cases(seed)),
        "time": ("Expiry and leeway (step 10).", binding.times(seed)),
        "order": ("Several faults at once: the earliest step decides.", binding.order(seed)),
        "compact": ("Compact tokens (section 7).", compact.cases(seed)),
        "compact-sampled": ("Compact tokens on sampled values.", sampled.compact(seed, count)),
        "passkeys": ("The layout and assertion of passkey votes.", passkeys.cases(seed)),
        "policies": ("Policies and the keys of passkeys.", policies.cases(seed)),
        "quorums": ("Approvers, and counting their votes.", quorums.cases(seed)),
        "log": ("Entries, checkpoints and proofs (section 11).", log.cases(seed)),
        "grants": ("Scopes, and every case in which a grant takes part.", grants.cases(seed)),
    }
