// Section 11: the tree. Each proof is checked by undoing the rule that makes it, so its last hash
// is used first. Sizes are below 2^53, where a Number is exact but the bit operators are not.

import { isBytes, sameBytes, sha256 } from "./notation.js";

export const leafHash = (entry) => sha256(Buffer.concat([Buffer.of(0), entry]));
const nodeHash = (left, right) => sha256(Buffer.concat([Buffer.of(1), left, right]));

/** The largest power of two below n, which is at least 2. */
const split = (n) => 2 ** ((n - 1).toString(2).length - 1);

export function isIncluded(entry, index, hashes, { size, root }) {
  const computed = index < size && rootFromPath(leafHash(entry), index, size, hashes);
  return Boolean(computed) && sameBytes(computed, root);
}

export function isConsistent(kept, hashes, { size, root }) {
  if (kept.size > size || !hashes.every((hash) => isBytes(hash, 32))) return false;
  const roots = rootsFromExtension(kept.size, size, hashes, kept.root);
  return Boolean(roots) && sameBytes(roots.earlier, kept.root) && sameBytes(roots.later, root);
}

/** The root, or false if there are too many or too few hashes. */
function rootFromPath(leaf, i, n, hashes) {
  if (n === 1) return hashes.length === 0 && leaf;
  if (hashes.length === 0) return false;
  const [k, rest, sibling] = [split(n), hashes.slice(0, -1), hashes.at(-1)];
  if (i < k) {
    const left = rootFromPath(leaf, i, k, rest);
    return left && nodeHash(left, sibling);
  }
  const right = rootFromPath(leaf, i - k, n - k, rest);
  return right && nodeHash(sibling, right);
}

/** Both roots, or false as above. `known` is the earlier root until the walk first turns right. */
function rootsFromExtension(m, n, hashes, known) {
  if (m === n) {
    const subtrees = known === null ? hashes : [known, ...hashes];
    return subtrees.length === 1 && { earlier: subtrees[0], later: subtrees[0] };
  }
  if (hashes.length === 0) return false;
  const [k, rest, sibling] = [split(n), hashes.slice(0, -1), hashes.at(-1)];
  if (m <= k) {
    const left = rootsFromExtension(m, k, rest, known);
    return left && { earlier: left.earlier, later: nodeHash(left.later, sibling) };
  }
  const right = rootsFromExtension(m - k, n - k, rest, null);
  return (
    right && { earlier: nodeHash(sibling, right.earlier), later: nodeHash(sibling, right.later) }
  );
}
