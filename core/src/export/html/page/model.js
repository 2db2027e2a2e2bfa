// A graph's samples under a filter, as trees and as sums by function.

/** @returns {Cost} */
function noCost() {
  return [0, 0, 0];
}

/** @param {Cost} sum @param {Cost} cost @returns {void} */
function addCost(sum, cost) {
  sum[0] += cost[0];
  sum[1] += cost[1];
  sum[2] += cost[2];
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} create @returns {V} */
function entry(map, key, create) {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

class Model {
  /** @param {Graph} graph @param {Stacks} stacks @param {Filter} filter */
  constructor(graph, stacks, { slices, lanes }) {
    this.graph = graph;
    this.stacks = stacks;
    /** What ends in each node. @type {Map<number, Cost>} */
    this.own = new Map();
    graph.node.forEach((node, at) => {
      if (slices && (graph.slice[at] < slices[0] || graph.slice[at] > slices[1])) return;
      if (lanes.size > 0 && !lanes.has(graph.lane[at])) return;
      const cost = entry(this.own, node, noCost);
      addCost(cost, [graph.width[at], graph.figures[0][at], graph.figures[1][at]]);
    });
    this.totals = stacks.parent.map(noCost);
    for (const [node, cost] of this.own) addCost(this.totals[node], cost);
    /** @type {Map<number, number[]>} */
    this.callees = new Map();
    for (let node = stacks.parent.length - 1; node > 0; node--) {
      if (this.totals[node][0] === 0) continue;
      addCost(this.totals[stacks.parent[node]], this.totals[node]);
      entry(this.callees, stacks.parent[node], () => []).push(node);
    }
  }

  /** The tree from the outermost frames down. @returns {Frame} */
  downwards(node = 0, /** @type {Frame | null} */ parent = null) {
    return this.frame(this.stacks.function[node], this.totals[node], parent, (frame) =>
      (this.callees.get(node) ?? []).map((callee) => this.downwards(callee, frame)),
    );
  }

  /**
   * The tree from the sampled functions up.
   * @param {[number, Cost][]} paths The node that each path has reached, and its cost.
   * @returns {Frame}
   */
  upwards(paths = [...this.own], id = 0, /** @type {Frame | null} */ parent = null) {
    const total = noCost();
    for (const [, cost] of paths) addCost(total, cost);
    return this.frame(id, total, parent, (frame) => {
      /** @type {Map<number, [number, Cost][]>} */
      const groups = new Map();
      for (const [node, cost] of paths.filter(([node]) => node > 0)) {
        entry(groups, this.stacks.function[node], () => []).push([this.stacks.parent[node], cost]);
      }
      return [...groups].map(([id, group]) => this.upwards(group, id, frame));
    });
  }

  /**
   * Children are made when they are first asked for, since most are too narrow to draw.
   * @param {number} id @param {Cost} cost @param {Frame | null} parent
   * @param {(frame: Frame) => Frame[]} grow @returns {Frame}
   */
  frame(id, cost, parent, grow) {
    /** @type {Frame[] | undefined} */
    let children;
    /** @type {Frame} */
    const frame = {
      function: id,
      cost,
      parent,
      children() {
        children ??= grow(frame).sort((a, b) => b.cost[0] - a.cost[0]);
        return children;
      },
    };
    return frame;
  }

  /**
   * Sums the stacks by what `keys` finds in each call; a stack counts once for a key.
   * @param {(callee: number, caller: number) => number | undefined} key
   * @returns {Map<number, Cost>}
   */
  sumBy(key) {
    const { parent, function: functions } = this.stacks;
    /** @type {Map<number, Cost>} */
    const sums = new Map();
    const lastStack = new Int32Array(this.stacks.functions.length);
    for (const [stack, cost] of this.own) {
      for (let node = stack; node > 0; node = parent[node]) {
        const id = key(functions[node], functions[parent[node]]);
        if (!id || lastStack[id] === stack) continue;
        lastStack[id] = stack;
        addCost(entry(sums, id, noCost), cost);
      }
    }
    return sums;
  }

  /** What was sampled in each function itself. @returns {Map<number, Cost>} */
  ownByFunction() {
    /** @type {Map<number, Cost>} */
    const sums = new Map();
    for (const [node, cost] of this.own)
      addCost(entry(sums, this.stacks.function[node], noCost), cost);
    return sums;
  }

  /** @param {Cost} cost @returns {string} */
  describe([width, first, second]) {
    const { graph } = this;
    if (!graph.is_change) {
      const samples = wholeNumbers.format(first);
      return `${percent(width, this.totals[0][0])}, ${amount(graph, second)}, ${samples} samples`;
    }
    const change = first && second ? `${(second / first).toFixed(2)}×` : first ? "gone" : "new";
    return `${amount(graph, first)} → ${amount(graph, second)}, ${change}`;
  }
}
