// The one state, and its form in the address.

/** @param {Page} page @returns {State} */
function firstState(page) {
  return {
    event: Math.max(
      0,
      page.graphs.findIndex(({ name }) => name === page.first_event),
    ),
    from: null,
    to: null,
    threads: [],
    focus: [],
    ignore: [],
    hide: [],
    own: false,
    recursion: false,
    runtime: page.shows_all_frames,
    inline: false,
    invert: false,
    search: "",
    match: 0,
    zoom: [],
    chosen: 0,
    file: 0,
    tab: "source",
    sort: [],
    theme: "",
  };
}

const LISTS_OF_NUMBERS = ["threads", "zoom"];

/** Only what differs from the first state. @param {State} state @param {State} first @returns {string} */
function addressOf(state, first) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) {
    if (JSON.stringify(value) === JSON.stringify(first[/** @type {keyof State} */ (name)]))
      continue;
    if (!Array.isArray(value)) fields.append(name, String(value));
    else if (LISTS_OF_NUMBERS.includes(name)) fields.append(name, value.join("."));
    else for (const item of value) fields.append(name, item);
  }
  return `#${fields}`;
}

/** What an address has wrong stays as it was at first. @param {string} address @param {State} first @returns {State} */
function stateOf(address, first) {
  const fields = new URLSearchParams(address.slice(1));
  const values = Object.entries(first).map(([name, usual]) => {
    const text = fields.get(name);
    if (text === null) return [name, usual];
    if (LISTS_OF_NUMBERS.includes(name)) return [name, text.match(/\d+/g)?.map(Number) ?? []];
    if (Array.isArray(usual)) return [name, fields.getAll(name)];
    if (typeof usual === "boolean") return [name, text === "true"];
    if (typeof usual === "string") return [name, text];
    return [name, /^\d+$/.test(text) ? Number(text) : usual];
  });
  return Object.fromEntries(values);
}

/** @template T @param {T[]} list @param {T} item @returns {T[]} */
function toggled(list, item) {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
