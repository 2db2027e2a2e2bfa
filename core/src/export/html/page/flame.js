// The flame graph, with its root on top. Only frames that are wide enough to see are made.

const FRAME_HEIGHT = 19;
const NARROWEST_SHARE = 0.001;
// Laying out text is most of the cost of a large graph.
const NARROWEST_LABEL = 0.012;
const FLAME_KEYS = "Click or Enter zooms, Escape resets, and the arrow keys move.";

class Flame {
  /** @param {Model} model @param {(id: number) => void} choose */
  constructor(model, choose) {
    this.choose = choose;
    this.model = model;
    this.zoomed = model.downwards();
    /** @type {Map<Frame, HTMLButtonElement>} */
    this.drawn = new Map();
    this.search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
    this.search.oninput = () => this.draw();
    this.inverted = make("input", { type: "checkbox", onchange: () => this.show(this.model) });
    this.matches = make("output");
    this.detail = make("p", { className: "detail", ariaLive: "polite" }, [FLAME_KEYS]);
    this.area = make("div", { className: "flame" });
    const controls = make("p", { className: "controls" }, [
      this.search,
      make("label", {}, [this.inverted, " Invert"]),
      button("Reset zoom", () => this.show(this.model)),
      this.matches,
    ]);
    const legend = model.graph.is_change
      ? "Width is the larger of old and new. Orange grew and blue shrank, with callees; a dashed frame is gone."
      : "Yellow is user code, pale is inlined, blue is the kernel, and grey is unnamed or cut.";
    this.element = section("Flame graph", [
      controls,
      this.detail,
      make("div", { className: "scroller" }, [this.area]),
      make("p", { className: "legend" }, [legend]),
    ]);
  }

  /** @param {Model} model @returns {void} */
  show(model) {
    this.model = model;
    this.zoomed = this.inverted.checked ? model.upwards() : model.downwards();
    this.draw();
  }

  /** @returns {void} */
  draw() {
    const { model, zoomed } = this;
    const wanted = this.search.value.toLowerCase();
    const found = model.stacks.functions.map(
      ({ name }, id) => id > 0 && wanted !== "" && name.toLowerCase().includes(wanted),
    );
    const matched = wanted && model.sumBy((id) => (found[id] ? 1 : undefined)).get(1);
    this.matches.value = wanted && `matched: ${matched ? model.describe(matched) : "nothing"}`;

    const above = [];
    for (let frame = zoomed.parent; frame; frame = frame.parent) above.unshift(frame);
    const bars = [...above, zoomed].map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));
    for (let index = above.length; index < bars.length; index++) {
      let { left } = bars[index];
      for (const frame of bars[index].frame.children()) {
        const width = frame.cost[0] / zoomed.cost[0];
        if (width < NARROWEST_SHARE) break;
        bars.push({ frame, depth: bars[index].depth + 1, left, width });
        left += width;
      }
    }
    this.drawn.clear();
    this.area.replaceChildren();
    for (const { frame, depth, left, width } of bars) {
      const bar = this.bar(frame, width >= NARROWEST_LABEL);
      bar.classList.toggle("found", found[frame.function]);
      bar.classList.toggle(
        "faded",
        depth < above.length || (wanted !== "" && !found[frame.function]),
      );
      Object.assign(bar.style, {
        top: `${depth * FRAME_HEIGHT}px`,
        left: `${100 * left}%`,
        width: `${100 * width}%`,
      });
      this.drawn.set(frame, bar);
      this.area.append(bar);
    }
    this.area.style.height = `${(bars[bars.length - 1].depth + 1) * FRAME_HEIGHT}px`;
  }

  /** @param {Frame} frame @param {boolean} hasLabel @returns {HTMLButtonElement} */
  bar(frame, hasLabel) {
    const { name, dso, kind } = this.model.stacks.functions[frame.function];
    const bar = button(hasLabel ? name : "", () => this.zoom(frame));
    bar.ariaLabel = name;
    const explain = () =>
      this.detail.replaceChildren(`${name} ${dso}: ${this.model.describe(frame.cost)}`);
    Object.assign(bar, { className: kind, onfocus: explain, onpointerenter: explain });
    bar.tabIndex = frame === this.zoomed ? 0 : -1;
    bar.onkeydown = (event) => this.move(frame, event);
    if (this.model.graph.is_change) {
      const [, old, now] = frame.cost;
      const strength = Math.min(100, (200 * Math.abs(now - old)) / Math.max(old, now));
      bar.className = now === 0 ? "gone" : "";
      bar.style.background = `color-mix(in srgb, var(${now > old ? "--grew" : "--shrank"}) ${strength}%, var(--unknown))`;
    }
    return bar;
  }

  /** @param {Frame} frame @returns {void} */
  zoom(frame) {
    this.zoomed = frame;
    this.draw();
    this.drawn.get(frame)?.focus({ preventScroll: true });
    this.choose(frame.function);
  }

  /** @param {Frame} frame @param {KeyboardEvent} event @returns {void} */
  move(frame, event) {
    const siblings = frame.parent?.children() ?? [];
    /** @type {Record<string, Frame | null | undefined>} */
    const targets = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children()[0],
      ArrowLeft: siblings[siblings.indexOf(frame) - 1],
      ArrowRight: siblings[siblings.indexOf(frame) + 1],
    };
    if (event.key === "Escape") {
      this.show(this.model);
      this.drawn.get(this.zoomed)?.focus();
    } else if (event.key in targets) {
      event.preventDefault();
      this.drawn.get(targets[event.key] ?? frame)?.focus();
    }
  }
}
