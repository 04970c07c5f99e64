"""The Merkle tree of RFC 6962, section 2.1, over SHA-256.

A span is a run of leaves, from `start` up to but not including `end`, that one node of the tree
covers. A proof is the hashes of some spans, and which spans depends only on the sizes and the
index. So whoever builds a proof and whoever checks it walk the same list.

A span is complete if its length is a power of two. The hash of a complete span never changes as
the tree grows, so those are the hashes that a store keeps.

    tree = Frontier()
    kept = dict(tree.grow(leaves))
    proof = [span_hash(span, kept) for span in inclusion_spans(5, tree.size)]
    assert includes(leaves[5], 5, tree.size, tree.root(), proof)
"""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]

HASH_SIZE = 32


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """The right edge of a tree, which is all that it takes to grow the tree or give its root.

    `hashes` are those of `complete_spans((0, size))`.
    """

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size = size
        self._hashes = list(hashes)

    def grow(self, leaves: Iterable[bytes]) -> list[tuple[Span, bytes]]:
        """Add these leaf hashes. Gives each span that became complete, with its hash."""
        completed = []
        edge, end = self._hashes, self.size
        for node in leaves:
            end, length = end + 1, 1
            completed.append(((end - 1, end), node))
            while not end & length:
                node, length = node_hash(edge.pop(), node), length * 2
                completed.append(((end - length, end), node))
            edge.append(node)
        self.size = end
        return completed

    def root(self) -> bytes:
        return _fold(self._hashes) if self._hashes else sha256().digest()


def complete_spans(span: Span) -> list[Span]:
    """The complete spans that make up `span`, from left to right."""
    start, end = span
    parts = []
    while start < end:
        length = 1 << ((end - start).bit_length() - 1)
        parts.append((start, start + length))
        start += length
    return parts


def span_hash(span: Span, complete: Mapping[Span, bytes]) -> bytes:
    """The hash of any span, from the hashes of the complete spans within it."""
    return _fold([complete[part] for part in complete_spans(span)])


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The spans of the proof that leaf `index` is in the tree of `size` leaves, lowest first."""
    start, end, spans = 0, size, []
    while end - start > 1:
        middle = _middle(start, end)
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old_size: int, size: int) -> list[Span]:
    """The spans of the proof that a tree extends its first `old_size` leaves, lowest first."""
    start, end, spans = 0, size, []
    while end > old_size:
        middle = _middle(start, end)
        if old_size <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:  # otherwise this span is the old tree, whose root the verifier has
        spans.append((start, end))
    return spans[::-1]


def includes(leaf: bytes, index: int, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """Whether `proof` shows that the tree with this size and root has `leaf` at `index`."""
    if not 0 <= index < size or len(leaf) != HASH_SIZE:
        return False
    spans = inclusion_spans(index, size)
    if not _fits(proof, spans):
        return False
    node = leaf
    for (start, _), other in zip(spans, proof, strict=True):
        node = node_hash(other, node) if start < index else node_hash(node, other)
    return node == root


def extends(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """Whether `proof` shows that the tree with this size and root starts with the old tree."""
    if not 0 < old_size <= size:
        return False
    spans = consistency_spans(old_size, size)
    if not _fits(proof, spans):
        return False
    steps = list(zip(spans, proof, strict=True))
    # Both roots are built up from the span at which the old tree ends.
    old = new = steps.pop(0)[1] if spans and spans[0][1] == old_size else old_root
    for (start, _), other in steps:
        if start < old_size:
            old, new = node_hash(other, old), node_hash(other, new)
        else:
            new = node_hash(new, other)
    return old == old_root and new == root


def _fits(proof: Sequence[bytes], spans: list[Span]) -> bool:
    return len(proof) == len(spans) and all(len(node) == HASH_SIZE for node in proof)


def _middle(start: int, end: int) -> int:
    """Where a span splits: after the largest power of two that is less than its length."""
    return start + (1 << ((end - start - 1).bit_length() - 1))


def _fold(hashes: Sequence[bytes]) -> bytes:
    node = hashes[-1]
    for left in reversed(hashes[:-1]):
        node = node_hash(left, node)
    return node
