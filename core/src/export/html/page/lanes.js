// What lanes and curves hold, by columns of time.

/** For each kind, its time in each of `count` columns from `from` to `to`. @param {Tracks} tracks @param {Lane} lane @param {number} from @param {number} to @param {number} count @returns {Float64Array[]} */
function laneColumns({ kinds }, lane, from, to, count) {
  const layers = kinds.map(() => new Float64Array(count));
  const scale = count / (to - from || 1);
  let start = -from;
  lane.start_step.forEach((step, at) => {
    start += step;
    const end = start + lane.length[at];
    if (end <= 0 || start >= to - from) return;
    spread(layers[lane.kind[at]], start * scale, end * scale, lane.amount[at]);
  });
  return layers;
}

/** @param {Tracks} tracks @param {Lane} lane @param {number} from @param {number} to @returns {[string, number][]} */
function laneTotals(tracks, lane, from, to) {
  const layers = laneColumns(tracks, lane, from, to, 1);
  return tracks.kinds.flatMap((kind, at) => (layers[at][0] > 0 ? [[kind, layers[at][0]]] : []));
}

/** The highest value in each column. @param {Curve} curve @param {number} length @param {number} count @returns {Float64Array} */
function curveColumns({ points, unit }, length, count) {
  const columns = new Float64Array(count);
  /** @param {number} time @returns {number} */
  const column = (time) => Math.min(count - 1, Math.floor((count * time) / (length || 1)));
  points.forEach(([time, value], at) => {
    const last = unit === "share" ? column(time) + 1 : column(points[at + 1]?.[0] ?? length);
    for (let x = column(time); x <= last; x++) columns[x] = Math.max(columns[x], value);
  });
  return columns;
}

/**
 * Where a recording has no context switches, its samples of CPU time still tell when threads ran.
 * @param {Tracks} tracks @param {Graph[]} graphs @returns {Tracks}
 */
function withRunningEstimated(tracks, graphs) {
  const [running, unknown] = ["running", "unknown"].map((name) => tracks.kinds.indexOf(name));
  const graph = graphs.find(({ unit, is_stretch }) => unit === "ns" && !is_stretch);
  if (!graph || tracks.lanes.some(({ kind }) => kind.some((one) => one !== unknown))) return tracks;
  const { period } = columnsOf(graph.samples);
  const usual = period.reduce((a, b) => a + b, 0) / graph.samples.count.reduce((a, b) => a + b, 0);
  // A column holds several periods, or chance alone would make it jagged.
  const step = Math.max(4 * usual, tracks.length / 300);
  const count = Math.ceil(tracks.length / step) || 1;
  const ran = tracks.lanes.map(() => new Float64Array(count));
  eachInTime(graph, (samples, row, start, end, time) => {
    const columns = ran[samples.lane[row]];
    if (columns) spread(columns, (graph.sliced ? start : end - time) / step, end / step, time);
  });
  const lanes = tracks.lanes.map((lane, index) => {
    const lived = laneColumns(tracks, lane, 0, count * step, count)[unknown];
    /** @type {Lane} */
    const estimated = { ...lane, start_step: [], length: [], kind: [], amount: [] };
    ran[index].forEach((time, at) => {
      estimated.start_step.push(at === 0 ? 0 : step, 0);
      estimated.length.push(step, step);
      estimated.kind.push(running, unknown);
      estimated.amount.push(time, Math.max(0, lived[at] - time));
    });
    return estimated;
  });
  return { ...tracks, lanes, isEstimated: true };
}
