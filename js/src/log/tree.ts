// Section 11, "The tree". A proof is checked by undoing the rule that makes it, so its last hash
// is used first. Sizes are below 2^53, where a number is exact but the bit operators are not. Each
// level at least halves the tree, so the recursion is at most 53 deep.

import { concat, sameBytes } from "../encoding/bytes.js";
import { isDigest, sha256 } from "../encoding/digest.js";

type Hash = Uint8Array;

export interface Tree {
  readonly size: number;
  readonly root: Hash;
}

export function leafHash(entry: Uint8Array): Hash {
  return sha256(concat([[0], entry]));
}

export function isIncluded(entry: Uint8Array, index: number, proof: Hash[], tree: Tree): boolean {
  if (index >= tree.size) return false;
  return sameBytes(rootFromPath(leafHash(entry), index, tree.size, proof), tree.root);
}

export function isConsistent(earlier: Tree, proof: Hash[], later: Tree): boolean {
  if (earlier.size > later.size || !proof.every(isDigest)) return false;
  const roots = rootsFromExtension(earlier.size, later.size, proof, earlier.root);
  if (roots === null) return false;
  return sameBytes(roots.earlier, earlier.root) && sameBytes(roots.later, later.root);
}

function nodeHash(left: Hash, right: Hash): Hash {
  return sha256(concat([[1], left, right]));
}

/** The largest power of two below `n`, which is at least 2. */
function split(n: number): number {
  let k = 1;
  while (2 * k < n) k *= 2;
  return k;
}

/** The root, or null if there are too many or too few hashes. */
function rootFromPath(leaf: Hash, i: number, n: number, proof: Hash[]): Hash | null {
  const sibling = proof.at(-1);
  if (n === 1) return sibling === undefined ? leaf : null;
  if (sibling === undefined) return null;
  const k = split(n);
  if (i < k) {
    const left = rootFromPath(leaf, i, k, proof.slice(0, -1));
    return left && nodeHash(left, sibling);
  }
  const right = rootFromPath(leaf, i - k, n - k, proof.slice(0, -1));
  return right && nodeHash(sibling, right);
}

/** Both roots, or null as above. `known` is the earlier root until the walk first turns right. */
function rootsFromExtension(
  m: number,
  n: number,
  proof: Hash[],
  known: Hash | null,
): { earlier: Hash; later: Hash } | null {
  if (m === n) {
    const [root, ...surplus] = known === null ? proof : [known, ...proof];
    return root !== undefined && surplus.length === 0 ? { earlier: root, later: root } : null;
  }
  const sibling = proof.at(-1);
  if (sibling === undefined) return null;
  const k = split(n);
  if (m <= k) {
    const left = rootsFromExtension(m, k, proof.slice(0, -1), known);
    return left && { earlier: left.earlier, later: nodeHash(left.later, sibling) };
  }
  const right = rootsFromExtension(m - k, n - k, proof.slice(0, -1), null);
  return (
    right && { earlier: nodeHash(sibling, right.earlier), later: nodeHash(sibling, right.later) }
  );
}
