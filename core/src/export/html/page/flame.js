// The flame graph: the root at the top, on a canvas that holds only the rows in sight.

const ROW = 17;
const FLAME_FONT = "11px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace";
/** In pixels. */
const [NARROWEST_BOX, NARROWEST_MATCH] = [0.6, 24];

/**
 * `dust` is the part of the width that children take which are too narrow to draw.
 * @typedef {{box: Box, left: number, width: number, dust?: [number, number]}} Placed
 */

/** The rows of boxes below `zoomed`, and its callers above it. @param {Box} zoomed @param {number} width @returns {Placed[][]} */
function layOut(zoomed, width) {
  /** @type {Placed[][]} */
  const rows = [];
  for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) {
    rows[box.depth] = [{ box, left: 0, width }];
  }
  const scale = width / (zoomed.cost[WIDTH] || 1);
  for (let row = rows[zoomed.depth]; row.length > 0; rows.push(row)) {
    /** @type {Placed[]} */
    const next = [];
    for (const placed of row) {
      for (const box of placed.box.children()) {
        const left = (box.offset - zoomed.offset) * scale;
        const width = box.cost[WIDTH] * scale;
        if (width >= NARROWEST_BOX) next.push({ box, left, width });
        else if (placed.dust) placed.dust[1] += width;
        else placed.dust = [left, width];
      }
    }
    row = next;
  }
  return rows;
}

/** @param {Figures} figures @param {Box} box @returns {string} */
function labelOf(figures, box) {
  return figures.shortName(box.key) + (box.frames > 1 ? ` ⋯ ${box.frames} frames` : "");
}

/** A box's colour and its strength. Only a change beyond noise is strong. @param {Figures} figures @param {Box} box @returns {[string, number]} */
function paintOf({ graph }, { cost, owner, host, key }) {
  const isInlined = host > 0 && host !== key;
  if (!graph.change) return [OWNERS[owner], (isInlined ? 0.5 : 0.84) + 0.04 * (key % 5)];
  const isClear = Math.abs(cost[CLEAR]) >= 0.02 * cost[WIDTH];
  const change = isClear ? cost[CLEAR] : cost[NEW] - cost[OLD];
  const size = Math.min(1, (2 * Math.abs(change)) / cost[WIDTH]);
  return [change > 0 ? "grew" : "shrank", isClear ? 0.45 + 0.55 * size : 0.1 * size];
}

class Flame {
  /** @param {Update} update */
  constructor(update) {
    this.update = update;
    this.canvas = make("canvas");
    this.content = div("rows", [this.canvas]);
    this.tip = div("tip");
    this.spoken = make("output", { className: "spoken" });
    const ariaLabel = "Flame graph. Arrow keys move, Enter zooms, and Escape zooms out.";
    const properties = { className: "flame", tabIndex: 0, role: "application", ariaLabel };
    this.element = make("div", properties, [this.content, this.tip, this.spoken]);
    /** @type {View | null} */
    this.view = null;
    /** @type {Placed[][]} */
    this.rows = [];
    /** The box that the keys have reached. @type {Box | null} */
    this.cursor = null;
    this.layOut = remember(layOut);
    this.tip.hidden = true;
    this.element.onscroll = this.element.onfocus = this.element.onblur = () => this.paint();
    this.element.onkeydown = (event) => this.press(event);
    this.canvas.onclick = (event) => this.zoom(this.boxUnder(event));
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => Object.assign(this.tip, { hidden: true });
    new ResizeObserver(() => this.paint()).observe(this.element);
  }

  /** @param {View} view @returns {void} */
  draw(view) {
    const before = this.view;
    this.view = view;
    const { figures, state } = view;
    if (!figures) return;
    this.place(figures);
    const isNewZoom = before?.state.zoom !== state.zoom || before.state.invert !== state.invert;
    if (isNewZoom) this.element.scrollTop = ROW * (figures.zoomed.depth - 2);
    if (before?.figures?.zoomed !== figures.zoomed) this.cursor = figures.zoomed;
    const match = figures.matches[state.match];
    const isNewMatch = before?.state.search !== state.search || before.state.match !== state.match;
    if (match && isNewMatch) this.moveTo(match);
    this.paint();
  }

  /** The zoom at which a box can be seen: the present one, if that will do. @param {Box} box @returns {number[]} */
  zoomFor(box) {
    const zoomed = this.view?.figures?.zoomed;
    /** @param {Box} outer @returns {boolean} */
    const shows = (outer) =>
      (this.element.clientWidth * box.cost[WIDTH]) / outer.cost[WIDTH] >= NARROWEST_MATCH;
    let widest = box;
    for (let outer = /** @type {Box | null} */ (box); outer && shows(outer); outer = outer.parent) {
      if (outer === zoomed && this.view) return this.view.state.zoom;
      widest = outer;
    }
    return pathOf(widest);
  }

  /** @param {Figures} figures @returns {void} */
  place(figures) {
    // The style keeps room for a scroll bar, so the height cannot change the width.
    this.rows = this.layOut(figures.zoomed, this.element.clientWidth);
    this.content.style.height = `${ROW * this.rows.length}px`;
  }

  /** @returns {void} */
  paint() {
    if (!this.view?.figures) return;
    const { figures, theme, state } = this.view;
    this.place(figures);
    const { clientWidth, clientHeight, scrollTop } = this.element;
    const height = Math.min(clientHeight, ROW * this.rows.length);
    const pen = freshPen(this.canvas, clientWidth, height);
    this.canvas.style.height = `${height}px`;
    pen.font = FLAME_FONT;
    const letter = pen.measureText("m").width;
    const showsCursor = this.element.matches(":focus-visible");
    const first = Math.max(0, Math.floor(scrollTop / ROW) - 1);
    const inSight = this.rows.slice(first, first + height / ROW + 3).flat();
    for (const { box, left, width, dust } of inSight) {
      const [top, inner] = [ROW * box.depth - scrollTop, width > 2 ? width - 1 : width];
      /** @param {string} name @param {number} alpha @returns {void} */
      const use = (name, alpha) => {
        pen.fillStyle = pen.strokeStyle = colour(name, theme);
        pen.globalAlpha = alpha;
      };
      const isMatch = figures.isMatch?.[box.key] === 1;
      const fades = !isMatch && (figures.isMatch !== null || box.depth < figures.zoomed.depth);
      const [name, strength] = isMatch ? ["match", 1] : paintOf(figures, box);
      if (dust) {
        use("other", 0.6);
        pen.fillRect(dust[0], top + ROW, dust[1], ROW - 1);
      }
      pen.beginPath();
      if (width > 6) pen.roundRect(left, top, inner, ROW - 1, 2.5);
      else pen.rect(left, top, inner, ROW - 1);
      if (figures.graph.change) {
        use("runtime", 1);
        pen.fill();
      }
      use(name, fades ? 0.35 * strength : strength);
      pen.fill();
      const isCursor = box === this.cursor && showsCursor;
      const isGone = figures.graph.change !== null && box.cost[NEW] === 0;
      const isMarked = figures.isMatch
        ? box === figures.matches[state.match]
        : box.key === state.chosen;
      if (width > 3 && (isCursor || isGone || (isMarked && box.key > 0))) {
        use(isCursor ? "accent" : "ink", 1);
        pen.lineWidth = isCursor ? 2 : 1;
        pen.setLineDash(isGone && !isCursor ? [3, 2] : []);
        pen.strokeRect(left + 0.5, top + 0.5, inner - 1, ROW - 2);
      }
      const room = Math.floor((inner - 7) / letter);
      if (room < 4) continue;
      use((box.owner === RUNTIME && !figures.graph.change) || fades ? "muted" : "ink", 1);
      const label = labelOf(figures, box);
      pen.fillText(
        label.length <= room ? label : fitted(figures.shortName(box.key), room),
        left + 4,
        top + 12,
      );
    }
  }

  /** @param {MouseEvent} event @returns {Box | undefined} */
  boxUnder({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW)];
    return row?.find(({ left, width }) => left <= offsetX && offsetX < left + width)?.box;
  }

  /** @param {PointerEvent} event @returns {void} */
  hover(event) {
    const [box, figures] = [this.boxUnder(event), this.view?.figures];
    this.tip.hidden = !box || event.pointerType === "touch";
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box || !figures) return;
    const [name, figure, ...rest] = this.words(figures, box);
    const lines = rest.map((line) => div("muted", [line]));
    this.tip.replaceChildren(div("code", [name]), make("strong", {}, [figure]), ...lines);
    const { offsetWidth, offsetHeight } = this.tip;
    this.tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - offsetWidth - 8))}px`;
    this.tip.style.top = `${Math.min(event.clientY + 18, innerHeight - offsetHeight - 8)}px`;
  }

  /** @param {Figures} figures @param {Box} box @returns {string[]} */
  words(figures, box) {
    const share = figures.graph.change ? "" : `${percent(box.cost[WIDTH], figures.whole)} · `;
    const figure = share + figures.describe(box.cost);
    const about = [
      figures.binary(box.key),
      box.host > 0 && box.host !== box.key && `inlined in ${figures.shortName(box.host)}`,
      box.frames > 1 && `stands for up to ${box.frames} runtime frames; All frames shows them`,
    ].filter(Boolean);
    return [figures.code.functions.name[box.key].slice(0, 400), figure, about.join(", ")];
  }

  /** @param {Box | undefined} box @returns {void} */
  zoom(box) {
    if (!box) return;
    this.update({ zoom: pathOf(box), ...this.choiceOf(box) });
  }

  /** An inlined function has a row in the table only on request. @param {Box} box @returns {Partial<State>} */
  choiceOf({ host, key }) {
    return host > 0 ? { chosen: this.view?.state.inline ? key : host, file: 0 } : {};
  }

  /** @param {Box} box @returns {void} */
  moveTo(box) {
    const { scrollTop, clientHeight } = this.element;
    const top = ROW * box.depth;
    this.cursor = box;
    if (top < scrollTop || top + ROW > scrollTop + clientHeight) {
      this.element.scrollTop = top - clientHeight / 2;
    }
    if (this.view?.figures) this.spoken.value = this.words(this.view.figures, box).join(", ");
  }

  /** @param {KeyboardEvent} event @returns {void} */
  press(event) {
    const { cursor } = this;
    if (!cursor || event.altKey || event.ctrlKey || event.metaKey) return;
    const row = this.rows[cursor.depth] ?? [];
    const at = row.findIndex(({ box }) => box === cursor);
    /** @type {Record<string, Box | null | undefined>} */
    const neighbours = {
      ArrowUp: cursor.parent,
      ArrowDown: this.rows[cursor.depth + 1]?.find(({ box }) => box.parent === cursor)?.box,
      ArrowLeft: row[at - 1]?.box,
      ArrowRight: row[at + 1]?.box,
    };
    if (event.key === "Enter") this.zoom(cursor);
    else if (event.key in neighbours) this.moveTo(neighbours[event.key] ?? cursor);
    else return;
    event.preventDefault();
    this.paint();
  }
}
