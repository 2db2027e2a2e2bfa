// Puts the page together. Every change goes through `update`, and all is drawn from the state.

class App {
  /** @param {Page} page */
  constructor(page) {
    const update = this.update.bind(this);
    const hasGraphs = page.graphs.length > 0;
    this.page = page;
    this.first = firstState(page);
    this.view = new View(page, stateOf(location.hash, this.first));
    this.graph = hasGraphs ? flamePanel(page, update) : null;
    const top = header(page, update);
    const tracks = page.tracks ? withRunningEstimated(page.tracks, page.graphs) : page.timeline;
    const timeline = tracks?.lanes.length ? [timelinePanel(tracks, hasGraphs, update)] : [];
    const details = detailsPanel(update);
    const showDetails = () => details.element.scrollIntoView({ block: "nearest" });
    const lower = hasGraphs ? [functionsPanel(update, showDetails), details] : [];
    const sections = page.sections.map((section, at) => sectionPanel(section, at, update));
    const upper = [...timeline, ...(this.graph ? [this.graph] : [])];
    this.parts = [top, ...upper, ...lower, ...sections];

    /** @param {Part[]} parts @returns {HTMLElement[]} */
    const elements = (parts) => parts.map(({ element }) => element);
    const kind = !hasGraphs ? "figures" : page.graphs[0].change ? "change" : "recording";
    const isEmpty = !hasGraphs && !page.headline && sections.length === 0;
    document.title = `${page.title} · selfprof`;
    document.body.append(
      div(`screen ${kind}`, [
        top.element,
        make("main", {}, [
          ...answer(page, this.first.event, update),
          isEmpty && div("panel empty", ["There are no samples.", bullets(page.warnings)]),
          ...elements(upper),
          hasGraphs && div("lower", elements(lower)),
        ]),
      ]),
      ...elements(sections),
    );
    window.onpopstate = () => this.show(stateOf(location.hash, this.first));
    window.onkeydown = (event) => this.press(event);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.show(this.view.state);
    this.show(this.view.state);
  }

  /** @type {Update} */
  update(change, replace = false) {
    const { graphs } = this.page;
    // Each event of a comparison numbers its functions anew.
    const code = change.event === undefined ? undefined : graphs[change.event].code;
    const isElsewhere = code !== undefined && code !== this.view.figures?.graph.code;
    const state = { ...this.view.state, ...(isElsewhere && { chosen: 0, zoom: [] }), ...change };
    const address = addressOf(state, this.first);
    const isSame = address === addressOf(this.view.state, this.first);
    history[replace || isSame ? "replaceState" : "pushState"](null, "", address);
    this.show(state);
  }

  /** @param {State} state @returns {void} */
  show(state) {
    const focused = document.activeElement;
    const [name, region] = [focused?.getAttribute("name"), focused?.closest("section, details")];
    this.view = new View(this.page, state);
    document.documentElement.style.colorScheme = this.view.theme;
    for (const part of this.parts) part.draw(this.view);
    if (focused?.isConnected || !region) return;
    // A control that was drawn anew keeps the keyboard.
    const same = region.querySelector(`[name="${CSS.escape(name ?? "")}"]`);
    const next = same ?? region.querySelector(".flame, button");
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event @returns {void} */
  press(event) {
    const { state, figures } = this.view;
    const isTyping = event.target instanceof HTMLInputElement && event.key !== "Escape";
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || isTyping;
    if (!figures || isTaken || document.querySelector(":popover-open")) return;
    /** @type {Record<string, Partial<State> | undefined>} */
    const changes = {
      Escape: state.search ? { search: "" } : { zoom: [] },
      i: { invert: !state.invert },
      a: { runtime: !state.runtime },
      o: figures.graph.change ? undefined : { own: !state.own },
      ...Object.fromEntries(this.page.graphs.map((_, at) => [at + 1, { event: at }])),
    };
    const change = changes[event.key];
    if (change) this.update(change);
    else if (event.key === "/") document.getElementById("search")?.focus();
    else return;
    event.preventDefault();
  }
}

const app = new App(JSON.parse(document.getElementById("data")?.textContent ?? ""));
