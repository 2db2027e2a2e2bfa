// Making elements. Text only ever becomes text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string | false)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function make(tag, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child !== false) element.append(child);
  return element;
}

/** @param {string} className @param {(Node | string | false)[]} children @returns {HTMLDivElement} */
function div(className, children = []) {
  return make("div", { className }, children);
}

/** @param {string} className @param {string} text @returns {HTMLSpanElement} */
function span(className, text = "") {
  return make("span", { className }, [text]);
}

/**
 * @param {string} label @param {() => void} onclick @param {Partial<HTMLButtonElement>} properties
 * @returns {HTMLButtonElement}
 */
function button(label, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, [label]);
}

/** @param {string} className @param {string} label @param {(Node | string | false)[]} children @returns {HTMLElement} */
function panel(className, label, children) {
  return make("section", { className: `panel ${className}`, ariaLabel: label }, children);
}

/** @param {string} colour The name of a variable in style.css. @returns {HTMLElement} */
function swatch(colour) {
  const element = span("swatch");
  element.style.background = `var(--${colour})`;
  return element;
}

/** @param {[string, string][]} entries Colours and their meanings. @returns {HTMLElement[]} */
function legend(entries) {
  return entries.map(([colour, text]) => make("span", {}, [swatch(colour), text]));
}

/** A figure over a bar that shows its share. @param {string} text @param {number} share @returns {HTMLElement} */
function withBar(text, share) {
  const element = span("bar", text);
  element.style.setProperty("--share", `${Math.min(100, 100 * share)}%`);
  return element;
}

/** A name whose start gives way where room is short. @param {string} name @param {string} title @returns {HTMLElement} */
function nameElement(name, title = name) {
  const at = ownNameStart(name);
  return make("span", { className: "symbol", title }, [
    span("path", name.slice(0, at)),
    span("last", name.slice(at)),
  ]);
}

/** Scrolls `container` alone, and only if need be. @param {HTMLElement} container @param {Element} element @returns {void} */
function bringIntoView(container, element) {
  const [outer, inner] = [container.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top >= outer.top + inner.height && inner.bottom <= outer.bottom) return;
  container.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
}

/** Calls `compute` only when its arguments differ from the last. @template {unknown[]} A @template R @param {(...inputs: A) => R} compute @returns {(...inputs: A) => R} */
function remember(compute) {
  /** @type {{inputs: A, result: R} | undefined} */
  let last;
  return (...inputs) => {
    if (!last?.inputs.every((input, index) => input === inputs[index])) {
      last = { inputs, result: compute(...inputs) };
    }
    return last.result;
  };
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} create @returns {V} */
function entry(map, key, create) {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}
