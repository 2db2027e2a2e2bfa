// Lanes over time. Dragging across them, or the two fields, chooses the time that the rest shows.

const LANE_PIXELS = 1600;
const LANES_AT_A_TIME = 40;
// Told apart with any kind of colour blindness (Okabe and Ito); states differ in height too.
const PHASE_COLOURS = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#f0e442",
  "#888888",
];
/** @type {Record<string, [string, number] | undefined>} */
const STATE_LOOKS = {
  running: ["#0072b2", 1],
  preempted: ["#e69f00", 0.6],
  blocked: ["#999999", 0.2],
  unknown: ["#cc79a7", 0.4],
};

/** A kind's colour, and its height as a share of the lane. @param {Timeline} timeline @param {number} kind @returns {[string, number]} */
function look(timeline, kind) {
  const round = Math.floor(kind / PHASE_COLOURS.length);
  return (
    STATE_LOOKS[timeline.kinds[kind]] ?? [PHASE_COLOURS[kind % PHASE_COLOURS.length], 0.55 ** round]
  );
}

/**
 * @param {number} length
 * @param {[number, number, string, number][]} marks Each with its start, end, colour and height.
 * @param {number} height
 * @returns {HTMLCanvasElement}
 */
function strip(length, marks, height) {
  const canvas = make("canvas", { width: LANE_PIXELS, height });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  const scale = LANE_PIXELS / (length || 1);
  for (const [start, end, colour, share] of marks) {
    if (!pen) break;
    pen.fillStyle = colour;
    pen.fillRect(
      start * scale,
      height * (1 - share),
      Math.max(1, (end - start) * scale),
      height * share,
    );
  }
  return canvas;
}

/** @param {Timeline} timeline @param {Filter} filter @param {() => void} changed @returns {HTMLElement} */
function timelineSection(timeline, filter, changed) {
  const { length, kinds, lanes, fills, slices } = timeline;
  const shade = make("div", { className: "shade", hidden: true });
  const [names, strips] = [
    make("div", { className: "names" }),
    make("div", { className: "strips" }, [shade]),
  ];
  if (fills.length > 0) {
    const peak = fills.reduce((most, [, fill]) => Math.max(most, fill), 0);
    names.append(make("div", { className: "tall" }, [`ring fill, peak ${percent(peak, 1)}`]));
    strips.append(
      strip(
        length,
        fills.map(([time, fill]) => [time, time + length / 500, "#d55e00", fill]),
        64,
      ),
    );
  }
  let drawn = 0;
  const more = button("Show more threads", () => {
    for (const lane of lanes.slice(drawn, drawn + LANES_AT_A_TIME)) {
      const index = drawn++;
      const name = button(lane.name, () => {
        if (!filter.lanes.delete(index)) filter.lanes.add(index);
        name.ariaPressed = String(filter.lanes.has(index));
        changed();
      });
      names.append(slices ? name : make("div", {}, [lane.name]));
      const canvas = strip(
        length,
        lane.stretches.map(([start, end, kind]) => [start, end, ...look(timeline, kind)]),
        18,
      );
      canvas.onpointermove = (event) => {
        const time = timeAt(event);
        const under = lane.stretches.find(([start, end]) => start <= time && time < end);
        canvas.title = under ? `${kinds[under[2]]} for ${duration(under[1] - under[0])}` : "";
      };
      strips.append(canvas);
    }
    more.hidden = drawn === lanes.length;
  });
  more.click();

  /** @param {PointerEvent} event @returns {number} */
  function timeAt(event) {
    const box = strips.getBoundingClientRect();
    return length * Math.max(0, Math.min(1, (event.clientX - box.left) / box.width));
  }

  const ends = ["From", "To"].map((name) =>
    make("input", { type: "number", min: "0", step: "any", ariaLabel: `${name}, in ms` }),
  );

  /** A range grows to whole slices, and is shown as it is applied. @param {number[] | null} range @returns {void} */
  function select(range) {
    if (!slices) return;
    const [first, slice] = slices;
    const [from, to] = (range ?? [0, 0]).map((time) => Math.floor((time - first) / slice));
    const shown = range
      ? [first + from * slice, first + (to + 1) * slice].map((time) =>
          Math.max(0, Math.min(length, time)),
        )
      : [0, length];
    filter.slices = range && [from, to];
    ends.forEach((field, index) => {
      field.value = (shown[index] / 1e6).toFixed(2);
    });
    shade.hidden = !range;
    Object.assign(shade.style, {
      left: percent(shown[0], length),
      width: percent(shown[1] - shown[0], length),
    });
  }

  /** @param {number[] | null} range @returns {void} */
  function apply(range) {
    select(range);
    changed();
  }

  select(null);
  for (const field of ends)
    field.onchange = () => apply(ends.map((end) => 1e6 * Number(end.value)));
  strips.onpointerdown = (down) => {
    /** @param {PointerEvent} event @returns {number[] | null} */
    const range = (event) =>
      Math.abs(event.clientX - down.clientX) < 3
        ? null
        : [timeAt(down), timeAt(event)].sort((a, b) => a - b);
    strips.setPointerCapture(down.pointerId);
    strips.onpointermove = (event) => select(range(event));
    strips.onpointerup = (event) => {
      strips.onpointermove = strips.onpointerup = null;
      apply(range(event));
    };
  };

  const legend = kinds.map((name, kind) => {
    const swatch = make("span", { className: "swatch" });
    const [background, share] = look(timeline, kind);
    Object.assign(swatch.style, { background, height: `${share}em` });
    return make("span", {}, [swatch, name]);
  });
  const controls = slices
    ? [
        "From",
        ends[0],
        "to",
        ends[1],
        "ms",
        button("All time", () => apply(null)),
        "Drag to choose a time; press a name to choose a thread.",
      ]
    : [`${duration(length)} in all`];
  return section(slices ? "Threads" : "Phases", [
    make("p", { className: "controls" }, controls),
    make("div", { className: "lanes" }, [names, strips]),
    more,
    make("p", { className: "controls legend" }, legend),
  ]);
}
