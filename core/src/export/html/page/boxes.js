// The boxes of a flame graph. Children are made when asked for, since most are too narrow to draw.

/** A search looks at no more boxes than this. */
const SEARCHED_BOXES = 5000;

/**
 * @param {Picture} picture @param {number} node One that the box stands for.
 * @param {Float64Array} cost @param {Box | null} parent @param {(box: Box) => Box[]} grow
 * @returns {Box}
 */
function makeBox(picture, node, cost, parent, grow) {
  /** @type {Box[] | undefined} */
  let children;
  /** @type {Box} */
  const box = {
    key: picture.tree.key[node],
    owner: picture.frames[node] > 1 ? RUNTIME : picture.owner[node],
    host: picture.host[node],
    frames: picture.frames[node],
    cost,
    parent,
    depth: parent ? parent.depth + 1 : 0,
    offset: 0,
    children() {
      if (children) return children;
      children = grow(box).sort((a, b) => b.cost[WIDTH] - a.cost[WIDTH] || a.key - b.key);
      let { offset } = box;
      for (const child of children) {
        child.offset = offset;
        offset += child.cost[WIDTH];
      }
      return children;
    },
  };
  return box;
}

/** From the outermost frames down. @param {Picture} picture @param {Float64Array} total @param {Box | null} parent @returns {Box} */
function downwards(picture, total, node = 0, parent = null) {
  const { firstChild, nextSibling } = picture.tree;
  return makeBox(picture, node, costAt(total, node), parent, (box) => {
    const children = [];
    for (let child = firstChild[node]; child !== 0; child = nextSibling[child]) {
      if (total[COST * child] > 0) children.push(downwards(picture, total, child, box));
    }
    return children;
  });
}

/** From the sampled functions up. @param {Picture} picture @param {Float64Array} own @returns {Box} */
function upwards(picture, own) {
  const { parent: callers, key, size } = picture.tree;
  /**
   * @param {number} node @param {number[]} paths Pairs: where a path ended, and its next node.
   * @param {Box | null} parent @returns {Box}
   */
  function boxOf(node, paths, parent) {
    const cost = new Float64Array(COST);
    for (let at = 0; at < paths.length; at += 2) addCost(cost, 0, own, paths[at]);
    return makeBox(picture, node, cost, parent, (box) => {
      /** @type {Map<number, {node: number, paths: number[]}>} */
      const groups = new Map();
      for (let at = 0; at < paths.length; at += 2) {
        const next = paths[at + 1];
        if (next === 0) continue;
        const group = groups.get(key[next]) ?? { node: next, paths: [] };
        if (group.paths.push(paths[at], callers[next]) === 2) groups.set(key[next], group);
      }
      return [...groups.values()].map((group) => boxOf(group.node, group.paths, box));
    });
  }
  const paths = [];
  for (let node = 1; node < size; node++) if (own[COST * node] > 0) paths.push(node, node);
  return boxOf(0, paths, null);
}

/** The widest of the boxes that `wanted` accepts. @param {Box} root @param {(box: Box) => boolean} wanted @returns {Box[]} */
function findBoxes(root, wanted) {
  let [seen, waiting] = [/** @type {Box[]} */ ([]), root.children()];
  for (
    let least = root.cost[WIDTH] / 16;
    waiting.length && seen.length < SEARCHED_BOXES;
    least /= 4
  ) {
    const [todo, later] = [[...waiting], /** @type {Box[]} */ ([])];
    for (let at = 0; at < todo.length && seen.length < SEARCHED_BOXES; at++) {
      if (todo[at].cost[WIDTH] < least) later.push(todo[at]);
      else {
        seen.push(todo[at]);
        for (const child of todo[at].children()) todo.push(child);
      }
    }
    waiting = later;
  }
  return seen.filter(wanted).sort((a, b) => b.cost[WIDTH] - a.cost[WIDTH] || a.depth - b.depth);
}

/** @param {Box} box @returns {number[]} */
function pathOf(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.key);
  return path.reverse();
}

/** Where other choices have changed the path, its function's widest box stands in. @param {Box} root @param {number[]} path @returns {Box} */
function boxAt(root, path) {
  let box = root;
  for (const key of path) {
    const next = box.children().find((child) => child.key === key);
    if (!next) return findBoxes(root, (other) => other.key === path.at(-1))[0] ?? box;
    box = next;
  }
  return box;
}
