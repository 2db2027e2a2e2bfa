// The tree that the flame graph shows. It folds runtime frames by the rule of `folding.rs`.

class Picture {
  /**
   * @param {Shaped} shaped @param {boolean} inline @param {boolean} folds
   * @param {Uint8Array | null} isMatch What is searched for is never folded.
   */
  constructor(shaped, inline, folds, isMatch) {
    const { steps, caller, siteOf, code, top, waitOf } = shaped;
    const { function: ids, owner } = code.frames;
    const { name, binary } = code.functions;
    const waits = waitOf.reduce((sum, id) => sum + Number(id > 0), 0);
    const capacity = 2 * shaped.frameCount(true) + waits;
    const tree = new Tree(capacity);
    this.tree = tree;
    this.owner = new Uint8Array(capacity + 1).fill(RUNTIME, 0, 1);
    /** For an inlined function, the real one that holds it. */
    this.host = new Int32Array(capacity + 1);
    /** The most frames that a node stands for. */
    this.frames = new Int32Array(capacity + 1);
    /** By function: whether it may be folded for leading to own code. */
    this.leads = new Uint8Array(name.length);
    const focus = shaped.focus.map((text) => pattern(text));
    const isSpared = name.map((text, id) => isMatch?.[id] || focus.some((one) => one?.test(text)));
    /** @param {number} frame @returns {boolean} */
    const isRuntime = (frame) => folds && owner[frame] === RUNTIME && !isSpared[ids[frame]];
    /** @param {number} frame @returns {boolean} */
    const mayLead = (frame) =>
      isRuntime(frame) || (folds && owner[frame] === LIBRARY && !isSpared[ids[frame]]);
    // An executor's function may hold nothing but the user's inlined code, which must not vanish.
    const shown = shaped.framesOf.map((frames) => {
      const host = frames[frames.length - 1];
      if (inline || frames.length <= 1) return frames;
      return [...frames.filter((frame) => owner[frame] === OWN && owner[host] !== OWN), host];
    });

    /** @param {number} parent @param {number} frame @param {number} host @returns {number} */
    const rowOf = (parent, frame, host) => {
      const node = tree.child(parent, ids[frame]);
      this.owner[node] = unfolded(owner[frame]);
      this.host[node] = ids[host];
      return node;
    };
    /** @param {number} parent @returns {number} */
    const rootOn = (parent) => {
      const root = tree.child(parent, RUNTIME_ROOT);
      this.owner[root] = RUNTIME;
      return root;
    };
    /** The row of a frame that is not where the time is spent. @param {number} row @param {number} before @param {number} frame @param {number} host @returns {number} */
    const join = (row, before, frame, host) => {
      if (!isRuntime(frame)) return rowOf(row, frame, host);
      if (row === 0 || owner[before] === UNKNOWN) return rootOn(row);
      const isNear = tree.key[row] === RUNTIME_ROOT || binary[ids[before]] === binary[ids[frame]];
      return isRuntime(before) && isNear ? row : rowOf(row, frame, host);
    };

    // A step has one row where a real function outside the kernel follows it, and one where not.
    const [passing, ending] = [0, 0].map(() => new Int32Array(caller.length));
    const [passed, ended] = [0, 0].map(() => new Int32Array(caller.length));
    const isPassed = new Uint8Array(caller.length);
    const isKernel = shown.map((frames) => owner[frames[frames.length - 1]] === KERNEL);
    for (let at = steps.length - 1; at >= 0; at--) {
      if (isPassed[steps[at]] || !isKernel[siteOf[steps[at]]]) isPassed[caller[steps[at]]] = 1;
    }
    /** How many frames lie between the root and a step's end, if all may lead; otherwise -1. */
    const led = new Int32Array(caller.length).fill(-1, 1);
    /** How many frames of a step precede the first own one, if it has that; otherwise -1. @param {number} step @returns {number} */
    const leadIn = (step) => {
      if (led[caller[step]] < 0) return -1;
      const frames = shown[siteOf[step]];
      let at = frames.length - 1;
      for (; at >= 0 && mayLead(frames[at]); at--) this.leads[ids[frames[at]]] = 1;
      if (at < 0) led[step] = led[caller[step]] + frames.length;
      return at >= 0 && owner[frames[at]] === OWN ? frames.length - 1 - at : -1;
    };
    /**
     * @param {Int32Array} rows @param {Int32Array} lengths How many frames each row has so far.
     * @param {number} step @param {number} lead @param {boolean} spends @returns {void}
     */
    const advance = (rows, lengths, step, lead, spends) => {
      const frames = shown[siteOf[step]];
      const host = frames[frames.length - 1];
      let before = shown[siteOf[caller[step]]][0];
      let row = (spends ? passing : rows)[caller[step]];
      let length = lengths[caller[step]];
      const skipped = lead > 0 && !spends ? lead : 0;
      if (lead >= 0 && led[caller[step]] + skipped > 0) {
        row = rootOn(0);
        length = led[caller[step]] + skipped;
        if (length > this.frames[row]) this.frames[row] = length;
      }
      for (let at = frames.length - 1 - skipped; at >= 0; at--) {
        const frame = frames[at];
        const next =
          spends && frame === host ? rowOf(row, host, host) : join(row, before, frame, host);
        length = next === row ? length + 1 : 1;
        if (length > this.frames[next]) this.frames[next] = length;
        row = next;
        before = frame;
      }
      rows[step] = row;
      lengths[step] = length;
    };
    for (const step of steps) {
      const lead = leadIn(step);
      if (isPassed[step]) advance(passing, passed, step, lead, false);
      advance(ending, ended, step, lead, !isKernel[siteOf[step]]);
    }
    this.nodeOf = top.map((step, stack) => {
      // Idle threads would take the room of all else.
      if (tree.key[ending[step]] === IDLE) return -1;
      if (waitOf[stack] === 0) return ending[step];
      const node = tree.child(ending[step], waitOf[stack]);
      this.owner[node] = WAIT;
      return node;
    });
  }
}
