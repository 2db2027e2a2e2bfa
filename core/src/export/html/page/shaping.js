// Focus, ignore, hide and fold, by the rules of the loader's `Shape`.

/** The colour of each owner, in the order of `code.rs`. */
const OWNERS = ["own", "library", "runtime", "kernel", "other", "wait"];
const [OWN, LIBRARY, RUNTIME, KERNEL, UNKNOWN, WAIT] = OWNERS.keys();
/** @type {[string, string][]} */
const OWNER_LEGEND = [
  ["own", "own code"],
  ["library", "libraries"],
  ["kernel", "kernel"],
  ["wait", "waiting"],
  ["runtime", "folded runtime"],
];
/** Every page has these functions, each with a frame of the same number. */
const [RUNTIME_ROOT, MERGED, IDLE] = [1, 2, 3];

/** Runtime code is quiet only where it is folded. @param {number} owner @returns {number} */
function unfolded(owner) {
  return owner === RUNTIME ? LIBRARY : owner;
}

const sitesOnce = remember(
  /** The frames of each site, innermost first. @param {Code} code @returns {number[][]} */
  (code) => {
    let next = 0;
    return code.site_length.map((length) => {
      const frames = [];
      while (frames.length < length) frames.push(next++);
      return frames;
    });
  },
);

/** Whether each frame's function, file or binary has a match. @param {Code} code @param {string[]} texts @param {Set<string>} unmatched @returns {Uint8Array} */
function matchingFrames({ functions, frames, files, binaries }, texts, unmatched) {
  const matches = new Uint8Array(frames.function.length);
  for (const text of texts) {
    const wanted = pattern(text);
    const [byName, byFile, byBinary] = [functions.name, files, binaries].map((names) =>
      names.map((name) => name !== "" && wanted?.test(name)),
    );
    unmatched.add(text);
    frames.function.forEach((id, frame) => {
      if (!byName[id] && !byFile[frames.file[frame]] && !byBinary[functions.binary[id]]) return;
      if (id <= IDLE || frames.owner[frame] === WAIT) return;
      matches[frame] = 1;
      unmatched.delete(text);
    });
  }
  return matches;
}

/**
 * Stacks as the patterns leave them. A step is a site on top of the step of its `caller`; a step
 * has the number of the stack that it comes from, and those past the stacks are made up.
 */
class Shaped {
  /**
   * @param {Code} code @param {string[]} focus @param {string[]} ignore @param {string[]} hide
   * @param {boolean} own @param {boolean} recursion @param {boolean} charges
   */
  constructor(code, focus, ignore, hide, own, recursion, charges) {
    waitFramesOnce(code);
    const { frames, stacks, functions } = code;
    const [count, sites] = [stacks.site.length, sitesOnce(code)];
    this.code = code;
    this.focus = focus;
    /** @type {Set<string>} */
    this.unmatched = new Set();
    const [focused, ignored, hidden] = [focus, ignore, hide].map((texts) =>
      matchingFrames(code, texts, this.unmatched),
    );
    /** @param {number} frame @returns {boolean} */
    const isShown = (frame) =>
      !hidden[frame] && (!own || frames.owner[frame] === OWN || frames.function[frame] === MERGED);
    /** What is left of each site. */
    this.framesOf = own || hide.length > 0 ? sites.map((all) => all.filter(isShown)) : [...sites];
    if (recursion) this.framesOf = this.framesOf.map((left) => withoutRecursion(code, left));
    const marksOf = Uint8Array.from(sites, (all) =>
      all.reduce((marks, frame) => marks | focused[frame] | (2 * ignored[frame]), 0),
    );
    const hostOf = Int32Array.from(this.framesOf, (left) => frames.function[left.at(-1) ?? 0]);

    this.isKept = new Uint8Array(count);
    /** By stack: its innermost step, the function that names its wait, and its colour. */
    this.top = new Int32Array(count);
    this.waitOf = new Int32Array(count);
    this.ownerOf = new Uint8Array(count);
    /** The steps, each after its caller. @type {number[]} */
    this.steps = [];
    this.caller = new Int32Array(3 * count);
    this.siteOf = new Int32Array(3 * count);
    /** @type {Map<string, number>} */
    this.extraSteps = new Map();
    const { top, caller, siteOf } = this;
    const [marks, reached] = [new Uint8Array(count), new Int32Array(count)];
    const cutBinary = code.binaries.indexOf("[truncated]");
    for (let stack = 1; stack < count; stack++) {
      const parent = stack - stacks.back[stack];
      const site = stacks.site[stack];
      const host = sites[site][sites[site].length - 1];
      marks[stack] = marks[parent] | marksOf[site];
      this.isKept[stack] = Number(marks[stack] === 1 || (marks[stack] === 0 && !focus.length));
      if (frames.owner[host] === WAIT) {
        const kind = frames.function[host];
        const charged = charges && this.isKept[stack] ? chargedStep(this, top[parent], kind) : 0;
        top[stack] = charged || top[parent];
        this.waitOf[stack] = charged || functions.name[kind] === "[unseen]" ? 0 : kind;
        this.ownerOf[stack] = WAIT;
        continue;
      }
      let step = reached[parent];
      if (this.framesOf[site].length > 0) {
        let same = recursion ? step : 0;
        while (same !== 0 && hostOf[siteOf[same]] !== hostOf[site]) same = caller[same];
        step = this.addStep(stack, same === 0 ? step : caller[same], site);
      }
      reached[stack] = step;
      if (step === 0 || functions.binary[hostOf[siteOf[step]]] === cutBinary) {
        step = this.extraStep(step, sites[code.stand_ins[functions.binary[frames.function[host]]]]);
      }
      top[stack] = step;
      const left = this.framesOf[siteOf[step]];
      this.ownerOf[stack] = unfolded(frames.owner[left[left.length - 1]]);
    }
  }

  /** @param {number} step @param {number} below @param {number} site @returns {number} */
  addStep(step, below, site) {
    this.caller[step] = below;
    this.siteOf[step] = site;
    this.steps.push(step);
    return step;
  }

  /** A step that no stack has. @param {number} below @param {number[]} frames @returns {number} */
  extraStep(below, frames) {
    return entry(this.extraSteps, `${below} ${frames}`, () =>
      this.addStep(this.top.length + this.extraSteps.size, below, this.framesOf.push(frames) - 1),
    );
  }

  /** No tree of its frames has more nodes. @param {boolean} inline @returns {number} */
  frameCount(inline) {
    if (!inline) return this.steps.length;
    return this.steps.reduce((sum, step) => sum + this.framesOf[this.siteOf[step]].length, 0);
  }
}

/** Compilers inline a recursive function into itself. @param {Code} code @param {number[]} frames @returns {number[]} */
function withoutRecursion({ frames: { function: ids }, functions: { name } }, frames) {
  /** @type {number[]} */
  const kept = [];
  for (const frame of frames) {
    const inner = kept.findIndex((other) => name[ids[other]] === name[ids[frame]]);
    if (inner >= 0) kept.length = inner;
    // The innermost call has the line, if it is known as the same function.
    const first = frames.find((other) => ids[other] === ids[frame]);
    kept.push(first ?? frame);
  }
  return kept;
}

/** @typedef {{tree: Tree, nodeOf: Int32Array}} Calls */

/** The tree that the table sums, with every frame. @param {Shaped} shaped @param {boolean} inline @returns {Calls} */
function callTree(shaped, inline) {
  const { steps, caller, siteOf, framesOf, code } = shaped;
  const tree = new Tree(shaped.frameCount(inline));
  const nodes = new Int32Array(caller.length);
  for (const step of steps) {
    const frames = framesOf[siteOf[step]];
    let node = nodes[caller[step]];
    for (let at = frames.length - 1; at >= (inline ? 0 : frames.length - 1); at--) {
      node = tree.child(node, code.frames.function[frames[at]]);
    }
    nodes[step] = node;
  }
  return { tree, nodeOf: shaped.top.map((step) => nodes[step]) };
}
