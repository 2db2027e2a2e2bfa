// Which samples the chosen threads and time leave, and how much of each.

/** @type {WeakMap<Samples, {period: Float64Array, time: Float64Array}>} */
const decodedSamples = new WeakMap();

/** @param {Samples} samples @returns {{period: Float64Array, time: Float64Array}} */
function columnsOf(samples) {
  const columns = decodedSamples.get(samples) ?? {
    period: summed(samples.period_step),
    time: summed(samples.time_step),
  };
  decodedSamples.set(samples, columns);
  return columns;
}

/**
 * The range as it is applied, with both its ends: grown to whole slices where samples have no times.
 * @param {Graph} graph @param {number | null} from @param {number | null} to @param {number} length
 * @returns {[number, number] | null}
 */
function appliedRange(graph, from, to, length) {
  const [first, last] = [from ?? 0, to ?? length];
  if ((from === null && to === null) || first > last || graph.change) return null;
  if (!graph.sliced) return [first, last];
  const { start, length: slice } = graph.sliced;
  /** @param {number} time @returns {number} */
  const sliceStart = (time) => start + slice * Math.floor((time - start) / slice);
  return [sliceStart(first), sliceStart(last) + slice - 1];
}

/**
 * Gives `visit` each row with the time that it covers, which is a moment for an instant.
 * @param {Graph} graph
 * @param {(samples: Samples, row: number, start: number, end: number, period: number) => void} visit
 * @returns {void}
 */
function eachInTime(graph, visit) {
  const { sliced } = graph;
  const samples = sliced?.samples ?? graph.samples;
  const { period, time } = columnsOf(samples);
  for (let row = 0; row < time.length; row++) {
    const end = sliced ? sliced.start + (time[row] + 1) * sliced.length - 1 : time[row];
    const length = sliced ? sliced.length - 1 : graph.is_stretch ? period[row] : 0;
    visit(samples, row, end - length, end, period[row]);
  }
}

/** @param {number[]} threads @param {number} lanes @returns {Uint8Array} */
function chosenLanes(threads, lanes) {
  const isChosen = new Uint8Array(lanes + 1).fill(threads.length === 0 ? 1 : 0);
  for (const lane of threads) isChosen[lane] = 1;
  return isChosen;
}

/**
 * The cost of each stack, and of each lane whether it is chosen or not.
 * @param {Graph} graph @param {Shaped} shaped @param {[number, number] | null} range
 * @param {number[]} threads @param {number} lanes
 * @returns {{costs: Float64Array, byLane: Float64Array, samples: Samples}}
 */
function select(graph, shaped, range, threads, lanes) {
  const costs = new Float64Array(COST * shaped.isKept.length);
  const byLane = new Float64Array(lanes + 1);
  const { change } = graph;
  if (change) {
    graph.samples.stack.forEach((stack, row) => {
      const [old, now] = [change.old[row], change.new[row]];
      costs.set([Math.max(old, now), old, now, change.clear[row]], COST * stack);
    });
    return { costs, byLane, samples: graph.samples };
  }
  const isChosen = chosenLanes(threads, lanes);
  /** @param {Samples} samples @param {number} row @param {number} period @returns {void} */
  function add(samples, row, period) {
    const stack = samples.stack[row];
    if (!shaped.isKept[stack]) return;
    byLane[samples.lane[row]] += period;
    if (!isChosen[samples.lane[row]]) return;
    costs[COST * stack + WIDTH] += period;
    costs[COST * stack + SAMPLES] += samples.count[row];
    if (shaped.ownerOf[stack] === WAIT) costs[COST * stack + WAITING] += period;
  }
  if (!range) {
    const { period } = columnsOf(graph.samples);
    for (let row = 0; row < period.length; row++) add(graph.samples, row, period[row]);
    return { costs, byLane, samples: graph.samples };
  }
  const [from, to] = range;
  eachInTime(graph, (samples, row, start, end, period) => {
    const part = Math.min(end, to) - Math.max(start, from);
    if (part > 0) add(samples, row, part === end - start ? period : part);
    else if (part === 0 && start === end) add(samples, row, period);
  });
  return { costs, byLane, samples: graph.sliced?.samples ?? graph.samples };
}

/**
 * The chosen threads' cost over time, in a layer for each owner of the sampled code.
 * @param {Graph} graph @param {Shaped} shaped @param {number[]} threads @param {Tracks} tracks
 * @param {number} count @returns {Float64Array[]}
 */
function activity(graph, shaped, threads, tracks, count) {
  const layers = OWNERS.map(() => new Float64Array(count));
  const isChosen = chosenLanes(threads, tracks.lanes.length);
  const scale = count / (tracks.length || 1);
  eachInTime(graph, (samples, row, start, end, period) => {
    const stack = samples.stack[row];
    if (!shaped.isKept[stack] || !isChosen[samples.lane[row]]) return;
    spread(layers[shaped.ownerOf[stack]], start * scale, end * scale, period);
  });
  return layers;
}
