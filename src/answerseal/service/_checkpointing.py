"""Signing checkpoints.

For each log that needs one, in turn:

1. hash the new entries into the tree, a batch for each transaction;
2. check that the tree extends the stored checkpoint, and the largest that this process has seen;
3. sign, while no lock is held;
4. store the checkpoint, unless another replica has stored a larger one.

Entries are committed in order and never change, so replicas that race build the same tree. Their
checkpoints may differ in size, but each extends all the smaller ones.
"""

from functools import partial

from answerseal._encoding.display import quoted
from answerseal._format import merkle
from answerseal._format.checkpoint import Head
from answerseal._format.log import leaf_hash, origin
from answerseal._worker.errors import StoreError
from answerseal.service._log import (
    Latest,
    SeenTrees,
    extends,
    log_damaged,
    read_entries,
    read_latest,
    seen_by,
    span_hashes,
)
from answerseal.service._parts import Parts
from answerseal.service._store import OpenStore
from answerseal.signing._checkpoint import sign_checkpoint

BATCH = 2000


def checkpoint(plane: Parts) -> int:
    """Gives the number signed. A damaged log is raised only once the others are signed."""
    held = plane.signing.keyring.list_keys()
    # A staged key is active on a replica that is a step ahead in a rotation. To sign its
    # checkpoints again would make the two replicas take turns for as long as they differ.
    current = {key.kid for key in held if key.state in ("active", "staged")}
    due = plane.store.tree.logs_to_sign(current)
    results = plane.sign_each(partial(_sign_or_report, plane, seen_by(plane.log), current), due)
    if failures := [result for result in results if isinstance(result, StoreError)]:
        others = f" ({len(failures) - 1:,} more logs are damaged)" * (len(failures) > 1)
        raise log_damaged(failures[0].detail + others)
    return results.count(True)


def _sign_or_report(
    plane: Parts, seen: SeenTrees, current: set[str], tenant: bytes
) -> bool | StoreError:
    store_id, tenant_id = plane.store.tree.store_id(), plane.store.tenants.id_of(tenant)
    if tenant_id is None:
        return log_damaged("a log belongs to no known tenant, so it is not signed")
    try:
        return _sign(plane, seen, current, tenant, store_id, origin(store_id, tenant_id))
    except StoreError as error:
        if error.code != "log_damaged":
            raise
        return log_damaged(f"the log of tenant {quoted(tenant_id)} is not signed: {error.detail}")


def _sign(
    plane: Parts, seen: SeenTrees, current: set[str], tenant: bytes, store_id: str, name: str
) -> bool:
    store = plane.store
    _grow(store, tenant)
    head, latest = _checked_head(store, seen, tenant, name)
    if latest is not None and latest.head == head and latest.kid in current:
        store.tree.unmark_if_signed(tenant)
        return False
    plane.keys.check_active()
    text, kid = sign_checkpoint(plane.signing.keyring, head)
    store.tree.put_checkpoint(tenant, store_id, head.size, kid, text)
    return True


def _grow(store: OpenStore, tenant: bytes) -> None:
    """Hash the entries that the log holds now. Later ones wait, so a busy log gets signed too."""
    start, end = store.tree.size(tenant), store.log.size(tenant)
    if start > end:
        raise log_damaged("it has fewer entries than its tree")
    if start == end:
        return
    edge = span_hashes(store, tenant, merkle.complete_spans((0, start)))
    frontier = merkle.Frontier(start, edge)
    for first in range(start, end, BATCH):
        entries = read_entries(store, tenant, first, min(first + BATCH, end))
        store.tree.add(tenant, frontier.grow(map(leaf_hash, entries)))


def _checked_head(
    store: OpenStore, seen: SeenTrees, tenant: bytes, name: str
) -> tuple[Head, Latest | None]:
    """The whole tree as the store has it, and the stored checkpoint, which it extends."""
    # The tree is read last, and under the lock. So it is at least as large as any honest
    # checkpoint that another replica has stored or another thread has seen.
    with seen.lock:
        latest, size = read_latest(store, tenant), store.tree.size(tenant)
        if size:
            head = Head(name, size, *span_hashes(store, tenant, [(0, size)]))
            follows = latest is None or extends(store, tenant, latest.head, head)
            if follows and seen.advance(store, tenant, head):
                return head, latest
    raise log_damaged(
        "it does not extend an earlier checkpoint, so the store was rolled back or rewritten. "
        "If it was restored from a backup, `answerseal restore` gives it a new id"
    )
