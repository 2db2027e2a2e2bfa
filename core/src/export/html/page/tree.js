// Trees and their costs, in typed arrays: a page may have hundreds of thousands of nodes.

/** A cost is four numbers. A comparison has the last three in place of samples and waiting. */
const [WIDTH, SAMPLES, WAITING] = [0, 1, 2];
const [OLD, NEW, CLEAR] = [1, 2, 3];
const COST = 4;

/** @param {Float64Array} sums @param {number} to @param {Float64Array} costs @param {number} from @returns {void} */
function addCost(sums, to, costs, from) {
  const sum = COST * to;
  const cost = COST * from;
  sums[sum] += costs[cost];
  sums[sum + 1] += costs[cost + 1];
  sums[sum + 2] += costs[cost + 2];
  sums[sum + 3] += costs[cost + 3];
}

/** @param {Float64Array} costs @param {number} index @returns {Float64Array} */
function costAt(costs, index) {
  return costs.subarray(COST * index, COST * index + COST);
}

/** Undoes the differences in which long columns are written. @param {number[]} steps @returns {Float64Array} */
function summed(steps) {
  const values = new Float64Array(steps.length);
  for (let at = 0, sum = 0; at < steps.length; at++) {
    sum += steps[at];
    values[at] = sum;
  }
  return values;
}

/** Paths of keys, each stored once. Node 0 is the root, and a parent is smaller than its children. */
class Tree {
  /** @param {number} capacity */
  constructor(capacity) {
    this.size = 1;
    this.parent = new Int32Array(capacity + 1);
    this.key = new Int32Array(capacity + 1);
    this.firstChild = new Int32Array(capacity + 1);
    this.nextSibling = new Int32Array(capacity + 1);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(1.3 * capacity + 2)));
  }

  /** @param {number} parent @param {number} key @returns {number} */
  child(parent, key) {
    const { slots } = this;
    const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(key, 0x85ebca6b);
    let slot = (hash ^ (hash >>> 15)) & (slots.length - 1);
    for (; slots[slot] !== 0; slot = (slot + 1) & (slots.length - 1)) {
      if (this.parent[slots[slot]] === parent && this.key[slots[slot]] === key) return slots[slot];
    }
    const node = this.size++;
    slots[slot] = node;
    this.parent[node] = parent;
    this.key[node] = key;
    this.nextSibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
    return node;
  }

  /**
   * What ends in each node, and that with its descendants.
   * @param {Float64Array} costs By stack. @param {Int32Array} nodeOf By stack; -1 for none.
   * @returns {{own: Float64Array, total: Float64Array}}
   */
  weigh(costs, nodeOf) {
    const own = new Float64Array(COST * this.size);
    for (let stack = 0; stack < nodeOf.length; stack++) {
      if (hasCost(costs, stack) && nodeOf[stack] >= 0) addCost(own, nodeOf[stack], costs, stack);
    }
    const total = own.slice();
    for (let node = this.size - 1; node > 0; node--) {
      if (hasCost(total, node)) addCost(total, this.parent[node], total, node);
    }
    return { own, total };
  }

  /**
   * Sums nodes by a number that `groupOf` gives them, or none for 0. A path counts once for each.
   * @param {Float64Array} total @param {number} groups @param {(node: number) => number} groupOf
   * @returns {Float64Array}
   */
  sumOnce(total, groups, groupOf) {
    const sums = new Float64Array(COST * groups);
    const onPath = new Int32Array(groups);
    for (let node = this.firstChild[0]; node !== 0; ) {
      const group = groupOf(node);
      if (onPath[group]++ === 0 && group !== 0) addCost(sums, group, total, node);
      let next = hasCost(total, node) ? this.firstChild[node] : 0;
      for (; next === 0 && node !== 0; node = this.parent[node]) {
        onPath[groupOf(node)]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return sums;
  }
}

/** @param {Float64Array} costs @param {number} index @returns {boolean} */
function hasCost(costs, index) {
  return costs[COST * index] > 0 || costs[COST * index + SAMPLES] > 0;
}
