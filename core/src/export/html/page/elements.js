// Making elements, and writing numbers. Text only ever becomes text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function make(tag, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children) element.append(child);
  return element;
}

/** @param {string} label @param {() => void} onclick @returns {HTMLButtonElement} */
function button(label, onclick) {
  return make("button", { type: "button", onclick }, [label]);
}

/** @param {string} title @param {(Node | string)[]} children @returns {HTMLElement} */
function section(title, children) {
  return make("section", { ariaLabel: title }, [make("h2", {}, [title]), ...children]);
}

/** @param {number} nanoseconds @returns {string} */
function duration(nanoseconds) {
  const step = Math.max(0, Math.min(3, Math.floor(Math.log10(nanoseconds) / 3)));
  return `${Number((nanoseconds / 1000 ** step).toPrecision(3))} ${["ns", "µs", "ms", "s"][step]}`;
}

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {Graph} graph @param {number} cost @returns {string} */
function amount(graph, cost) {
  return graph.counts_time ? duration(cost) : wholeNumbers.format(cost);
}

/** @param {number} part @param {number} whole @returns {string} */
function percent(part, whole) {
  return `${((100 * part) / (whole || 1)).toFixed(2)}%`;
}
