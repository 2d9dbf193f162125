"""The RFC 6962 tree. Proofs are made from stored subtrees, and checked with no storage at all."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from slipmark.errors import RefusedError

HASH_BYTES = 32
EMPTY_ROOT = sha256(b"").digest()

# (level, end): the hash of the 2**level leaves that come just before the index `end`.
Subtrees = Callable[[int, int], bytes]
_Span = tuple[int, int]


class ProofError(RefusedError):
    pass


def leaf_hash(body: bytes) -> bytes:
    # RFC 6962 2.1: the prefix stops a leaf from posing as an inner node.
    return sha256(b"\x00" + body).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def completed_by(subtrees: Subtrees, size: int, leaf: bytes) -> list[bytes]:
    """The inner nodes, lowest first, that the leaf which brings the tree to `size` completes."""
    nodes: list[bytes] = []
    while not size >> len(nodes) & 1:
        leaf = node_hash(subtrees(len(nodes), size - (1 << len(nodes))), leaf)
        nodes.append(leaf)
    return nodes


def peaks(subtrees: Subtrees, start: int, end: int) -> list[bytes]:
    """The fewest full subtrees that cover these leaves, from left to right."""
    found = []
    while start < end:
        level = (end - start).bit_length() - 1
        start += 1 << level
        found.append(subtrees(level, start))
    return found


def root(subtrees: Subtrees, end: int, start: int = 0) -> bytes:
    *lefts, digest = peaks(subtrees, start, end) or [EMPTY_ROOT]
    for left in reversed(lefts):
        digest = node_hash(left, digest)
    return digest


def prove_inclusion(subtrees: Subtrees, index: int, size: int) -> list[bytes]:
    return [root(subtrees, end, start) for start, end in _siblings(index, size)]


def check_inclusion(
    proof: Sequence[bytes], *, leaf: bytes, index: int, size: int, root: bytes
) -> None:
    siblings = _siblings(index, size)
    _require_shape([leaf, *proof], len(siblings) + 1)
    for (start, _), sibling in zip(siblings, proof, strict=True):
        leaf = node_hash(sibling, leaf) if start < index else node_hash(leaf, sibling)
    if leaf != root:
        raise ProofError("the proof does not lead from this entry to the signed root")


def prove_consistency(subtrees: Subtrees, old_size: int, size: int) -> list[bytes]:
    shared, siblings = _border(old_size, size)
    # A subtree that starts at 0 is the whole old tree, whose root the checker has.
    spans = [shared, *siblings] if shared[0] else siblings
    return [root(subtrees, end, start) for start, end in spans]


def check_consistency(
    proof: Sequence[bytes], *, old_size: int, old_root: bytes, size: int, root: bytes
) -> None:
    shared, siblings = _border(old_size, size)
    hashes = list(proof) if shared[0] else [old_root, *proof]
    _require_shape(hashes, len(siblings) + 1)
    old = new = hashes[0]
    for (start, _), sibling in zip(siblings, hashes[1:], strict=True):
        if start < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    if (old, new) != (old_root, root):
        raise ProofError("the later tree does not extend the earlier one")


def _descend(index: int, size: int) -> Iterator[tuple[_Span, _Span]]:
    """Each step from the root to a leaf: the side taken, and the side left behind."""
    start, end = 0, size
    while end - start > 1:
        middle = start + (1 << (end - start - 1).bit_length() - 1)
        left, right = (start, middle), (middle, end)
        taken, other = (left, right) if index < middle else (right, left)
        yield taken, other
        start, end = taken


def _siblings(index: int, size: int) -> list[_Span]:
    if not 0 <= index < size:
        raise ProofError(f"index {index} is outside a tree of {size}")
    return [other for _, other in _descend(index, size)][::-1]


def _border(old_size: int, size: int) -> tuple[_Span, list[_Span]]:
    """The largest subtree that ends where the old tree did, and its siblings, lowest first."""
    if not 0 < old_size <= size:
        raise ProofError(f"a tree of {size} cannot be shown to extend one of {old_size}")
    shared, siblings = (0, size), []
    for taken, other in _descend(old_size - 1, size):
        if shared[1] == old_size:
            break
        shared = taken
        siblings.append(other)
    return shared, siblings[::-1]


def _require_shape(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(each) != HASH_BYTES for each in hashes):
        raise ProofError("the proof has the wrong number or length of hashes")
