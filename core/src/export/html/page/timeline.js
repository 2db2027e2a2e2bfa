// Lanes over time. Dragging across them, or the two fields, chooses the time that the rest shows.

const LANES_AT_A_TIME = 24;
const [LANE_HEIGHT, CURVE_HEIGHT] = [14, 30];
const STATES = ["running", "preempted", "blocked", "unknown"];
/** The kinds of a supervision come costliest first; those past these share one colour. */
const PHASE_COLOURS = 8;

/** @param {Tracks} tracks @returns {string[]} */
function kindColours({ kinds }) {
  return kinds.map((name, kind) =>
    STATES.includes(name) ? name : kind < PHASE_COLOURS ? `phase-${kind}` : "other",
  );
}

/** @param {number} length @param {number} width @returns {HTMLElement[]} */
function ticks(length, width) {
  const least = Math.max(1, (80 * length) / width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
  return Array.from({ length: Math.ceil((length * (1 - 40 / width)) / step) }, (_, index) => {
    const tick = span("tick", amount("ns", index * step).replace(/\.0+ |(\.\d)0 /, "$1 "));
    tick.style.left = percent(index * step, length);
    return tick;
  });
}

/** The two fields. Each changes its own end alone. @param {Tracks} tracks @param {Update} update @returns {Part} */
function rangeFields(tracks, update) {
  const names = /** @type {const} */ (["from", "to"]);
  const fields = names.map((name, at) => {
    const placeholder = ((at * tracks.length) / 1e6).toFixed(0);
    const ariaLabel = at ? "To, in ms" : "From, in ms";
    const field = make("input", { type: "number", min: "0", step: "any", ariaLabel, placeholder });
    field.onchange = () => {
      const time = Math.min(Number.MAX_SAFE_INTEGER, Math.max(0, 1e6 * field.valueAsNumber));
      update({ [name]: field.value === "" ? null : Math.round(time) });
    };
    return field;
  });
  const problem = make("output", { className: "problem", role: "alert" });
  return {
    element: div("range", [problem, fields[0], "–", fields[1], "ms"]),
    draw({ state }) {
      fields.forEach((field, at) => {
        const time = state[names[at]];
        field.value = time === null ? "" : String(Math.round(time / 1e3) / 1e3);
      });
      const isReversed = (state.from ?? 0) > (state.to ?? tracks.length);
      problem.value = isReversed ? "The range ends before it starts, so all time is shown." : "";
    },
  };
}

/** @param {HTMLElement} area @param {HTMLElement} axis @param {number} length @param {(range: number[] | null, isDone: boolean) => void} choose @returns {void} */
function dragToChoose(area, axis, length, choose) {
  /** To a microsecond, which keeps the address short. @param {PointerEvent} event @returns {number} */
  function timeAt({ clientX }) {
    const { left, width } = axis.getBoundingClientRect();
    return 1000 * Math.round((length * Math.max(0, Math.min(1, (clientX - left) / width))) / 1000);
  }
  area.onpointerdown = (down) => {
    if (!(down.target instanceof HTMLCanvasElement || down.target === axis)) return;
    /** @param {PointerEvent} event @returns {number[] | null} */
    const range = (event) =>
      Math.abs(event.clientX - down.clientX) < 3
        ? null
        : [timeAt(down), timeAt(event)].sort((a, b) => a - b);
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (event) => choose(range(event), false);
    area.onpointerup = area.onpointercancel = (event) => {
      area.onpointermove = area.onpointerup = area.onpointercancel = null;
      choose(event.type === "pointerup" ? range(event) : null, event.type === "pointerup");
    };
  };
}

/** @param {Tracks} tracks @param {boolean} hasSamples @param {Update} update @returns {Part} */
function timelinePanel(tracks, hasSamples, update) {
  const { length, lanes, curves, kinds } = tracks;
  const colours = kindColours(tracks);
  const [axis, shade, list] = [div("axis"), div("shade"), div("lanes")];
  const [overview, overviewName] = [make("canvas", { className: "tall" }), span("label")];
  const fields = rangeFields(tracks, update);
  const curveRows = curves.map((curve) => {
    const peak = curve.points.reduce((most, [, value]) => Math.max(most, value), 0);
    const figure = curve.unit === "share" ? percent(peak, 1, 0) : amount(curve.unit, peak);
    const canvas = make("canvas", { className: "tall" });
    const label = div("who", [span("label", curve.name), span("figure", `peak ${figure}`)]);
    return { curve, peak, canvas, element: div("track", [label, canvas]) };
  });
  /** @type {{element: HTMLElement, label: HTMLElement, figure: HTMLElement, canvas: HTMLCanvasElement, painted: string}[]} */
  const rows = [];
  /** @type {View | undefined} */
  let shown;
  const more = button("", () => addRows(), { className: "more" });
  const body = div("tracks", [
    div("track", [span(""), axis]),
    hasSamples && div("track", [div("who", [overviewName]), overview]),
    ...curveRows.map(({ element }) => element),
    list,
    div("shades", [shade]),
  ]);

  /** @returns {void} */
  function addRows() {
    for (const lane of lanes.slice(rows.length, rows.length + LANES_AT_A_TIME)) {
      const [index, figure, canvas] = [rows.length, span("figure"), make("canvas")];
      const label = make(hasSamples ? "button" : "div", { className: "who" }, [
        span("label", lane.name),
        figure,
      ]);
      if (hasSamples)
        label.onclick = () => update({ threads: toggled(shown?.state.threads ?? [], index) });
      canvas.onpointermove = ({ offsetX }) => {
        const pixel = length / canvas.clientWidth;
        const mix = laneTotals(tracks, lane, offsetX * pixel, (offsetX + 1) * pixel);
        canvas.title = mix.map(([kind, time]) => `${kind} ${percent(time, pixel, 0)}`).join(", ");
      };
      rows.push({ element: div("track", [label, canvas]), label, figure, canvas, painted: "" });
      list.append(rows[index].element);
    }
    more.textContent = `${counted(lanes.length - rows.length, "more thread")}`;
    if (rows.length < lanes.length) list.append(more);
    else more.remove();
    if (shown) draw(shown);
  }

  /** @param {number[] | null} range @returns {void} */
  function showRange(range) {
    const [from, to] = (range ?? [0, 0]).map((time) => Math.max(0, Math.min(length, time)));
    shade.hidden = !range;
    Object.assign(shade.style, { left: percent(from, length), width: percent(to - from, length) });
  }

  const paintAxis = remember((/** @type {number} */ width, /** @type {string} */ theme) => {
    axis.replaceChildren(...ticks(length, width));
    for (const { curve, peak, canvas } of curveRows) {
      const [layer, full] = [curveColumns(curve, length, width), curve.unit === "share" ? 1 : peak];
      paintColumns(canvas, [width, CURVE_HEIGHT], [layer], [colour("accent", theme)], full);
    }
  });
  const paintOverview = remember(
    /** @param {Graph} graph @param {Shaped} shaped @param {number[]} threads @param {number} width @param {string} theme */
    (graph, shaped, threads, width, theme) => {
      // A column needs several samples, or chance alone would make it jagged.
      const most = graph.is_stretch || graph.sliced ? width : graph.samples.stack.length / 12;
      const count = Math.ceil(Math.max(16, Math.min(width / 4, most)));
      const layers = activity(graph, shaped, threads, tracks, count);
      const sums = layers[0].map((_, at) => layers.reduce((sum, layer) => sum + layer[at], 0));
      const paints = OWNERS.map((owner) => colour(owner, theme));
      paintColumns(overview, [width, CURVE_HEIGHT], layers, paints, Math.max(...sums));
    },
  );

  /** @param {View} view @returns {void} */
  function draw(view) {
    shown = view;
    const { figures, state, theme } = view;
    const width = Math.max(1, axis.clientWidth);
    const [from, to] = figures?.range ?? [0, length];
    paintAxis(width, theme);
    showRange(figures?.range ?? null);
    fields.draw(view);
    if (figures) {
      overviewName.textContent = figures.graph.label;
      paintOverview(figures.graph, figures.shaped, state.threads, width, theme);
    }
    rows.forEach((row, index) => {
      const totals = laneTotals(tracks, lanes[index], from, to);
      const all = totals.reduce((sum, [, time]) => sum + time, 0);
      const running = totals.find(([kind]) => kind === "running")?.[1] ?? 0;
      const isKnown = totals.some(([kind]) => kind !== "unknown");
      const cost = figures ? figures.amount(figures.selection.byLane[index]) : duration(all);
      row.figure.textContent =
        figures && isKnown ? `${cost} · ran ${percent(running, all, 0)}` : cost;
      const times = totals.map(([kind, time]) => `${kind} ${duration(time)}`);
      row.label.title = `${lanes[index].name}: ${times.join(", ")}`;
      if (figures) row.label.ariaPressed = String(state.threads.includes(index));
      row.element.classList.toggle(
        "left-out",
        state.threads.length > 0 && !state.threads.includes(index),
      );
      if (row.painted === `${width} ${theme}`) return;
      row.painted = `${width} ${theme}`;
      const layers = laneColumns(tracks, lanes[index], 0, length, width);
      const paints = colours.map((name) => colour(name, theme));
      paintColumns(row.canvas, [width, LANE_HEIGHT], layers, paints, length / width);
    });
  }

  addRows();
  if (hasSamples) {
    dragToChoose(body, axis, length, (range, isDone) =>
      isDone ? update({ from: range?.[0] ?? null, to: range?.[1] ?? null }) : showRange(range),
    );
  }
  new ResizeObserver(() => shown && draw(shown)).observe(axis);
  const used = new Set(lanes.flatMap((lane) => [...new Set(lane.kind)]));
  /** @type {Map<string, string>} */
  const meanings = new Map();
  kinds.forEach((name, kind) => {
    const estimate = name === "running" ? "running, by its samples" : "not sampled";
    const meaning = tracks.isEstimated ? estimate : kind < PHASE_COLOURS ? name : "other phases";
    if (used.has(kind)) meanings.set(colours[kind], meaning);
  });
  const title = kinds.includes("running") ? "Threads" : "Phases";
  const head = div("toolbar", [
    make("h2", {}, [title]),
    div("legend", legend([...meanings])),
    hasSamples && span("hint minor", "Drag to choose a time; press a name to choose a thread"),
    hasSamples && fields.element,
  ]);
  return { element: panel("timeline", title, [head, body]), draw };
}
