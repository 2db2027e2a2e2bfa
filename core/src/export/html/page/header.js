// What was run, the switch of events, the warnings, and the answer that a page opens with.

const KEYS = [
  ["/", "Search; Enter and Shift+Enter step through the matches"],
  ["Arrows, Enter", "Move and zoom in the flame graph; move in the table"],
  ["Escape", "Clear the search, or else zoom out"],
  ["i, o, a", "Invert, own code, all frames"],
  ["1 to 9", "Choose the event"],
  ["Back", "Undo. The address holds the whole view, so a link restores it"],
];

/** A button, and the sheet that it opens. @param {string} label @param {string} className @param {(Node | false)[]} content @returns {HTMLElement[]} */
function sheet(label, className, content) {
  const popover = make("div", { className: "sheet", popover: "auto", ariaLabel: label }, content);
  return [make("button", { className, popoverTargetElement: popover }, [label]), popover];
}

/** @param {string[]} lines @returns {HTMLElement} */
function bullets(lines) {
  return make(
    "ul",
    {},
    lines.map((line) => make("li", {}, [line])),
  );
}

/** @param {Page} page @param {Update} update @returns {Part} */
function header(page, update) {
  const { graphs, warnings, notes, facts, title } = page;
  const events = graphs.map(({ label, name }, event) =>
    button(label, () => update({ event }), { title: name }),
  );
  let theme = "light";
  const flip = button("◐", () => update({ theme: theme === "dark" ? "light" : "dark" }, true), {
    ariaLabel: "Light or dark",
    title: "Light or dark",
  });
  const command = make("pre", { id: "command" });
  const hasCommand = graphs.length > 0 && !graphs[0].change;
  const about = sheet("About", "", [
    make("h2", {}, ["This page"]),
    bullets([title, ...notes]),
    hasCommand && make("h2", {}, ["The same figures on the command line"]),
    hasCommand && command,
    graphs.length > 0 && make("h2", {}, ["Keys"]),
    graphs.length > 0 &&
      make(
        "dl",
        {},
        KEYS.flatMap(([key, use]) => [make("dt", {}, [key]), make("dd", {}, [use])]),
      ),
  ]);
  const warned = warnings.length
    ? sheet(counted(warnings.length, "warning"), "warns", [bullets(warnings)])
    : [];
  const element = make("header", {}, [
    span("brand", "selfprof"),
    div("heading", [make("h1", { title }, [title]), span("facts", facts.join(" · "))]),
    events.length > 1 &&
      make("div", { className: "group events", role: "group", ariaLabel: "Event" }, events),
    div("tools", [...warned, ...about, flip]),
  ]);
  return {
    element,
    draw(view) {
      theme = view.theme;
      events.forEach((control, at) => {
        control.ariaPressed = String(graphs[at] === view.figures?.graph);
      });
      if (view.figures) command.textContent = commandFor(page, view.state, view.figures);
    },
  };
}

/** @param {Page} page @param {number} event The one that the cards are about. @param {Update} update @returns {HTMLElement[]} */
function answer({ headline, cards, codes }, event, update) {
  /** @param {[string, string]} item @returns {HTMLElement} */
  function itemOf([name, figure]) {
    const names = codes[event]?.functions.name ?? [];
    // A name alone cannot choose among namesakes.
    const id = names.indexOf(name) === names.lastIndexOf(name) ? names.indexOf(name) : -1;
    const short = nameElement(codes[event]?.functions.short[id] || name, name);
    const item = make(id > 0 ? "button" : "div", { className: "item" }, [
      short,
      span("figure", figure),
    ]);
    if (id > 0) item.onclick = () => update({ chosen: id, event });
    return item;
  }
  if (!headline) return [];
  const shown = cards.map(({ title, tone, text, items }) =>
    panel(`card ${tone}`, title, [
      make("h2", {}, [title]),
      ...items.map(itemOf),
      text !== "" && make("p", {}, [text]),
    ]),
  );
  const sentence = div(`headline ${headline.tone}`, [
    make("p", { id: "verdict" }, [headline.sentence]),
    ...headline.details.map((detail) => make("p", { className: "muted" }, [detail])),
  ]);
  return [div("answer", [sentence, div("cards", shown)])];
}
