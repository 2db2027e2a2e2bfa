// Figures and names as text.

/** @param {number} value @param {number} base @param {string[]} units @returns {string} */
function scaled(value, base, units) {
  let [rest, step] = [Math.abs(value), 0];
  for (; rest >= 999.5 && step < units.length - 1; step++) rest /= base;
  const digits = step === 0 || rest >= 99.95 ? 0 : rest >= 9.995 ? 1 : 2;
  return `${value < 0 ? "−" : ""}${rest.toFixed(digits)} ${units[step]}`.trim();
}

/** @param {number} nanoseconds @returns {string} */
function duration(nanoseconds) {
  return scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} value @returns {string} */
function wholeNumber(value) {
  return value.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} number @param {string} thing @returns {string} */
function counted(number, thing) {
  return `${wholeNumber(number)} ${thing}${number === 1 ? "" : "s"}`;
}

/** @param {Graph["unit"]} unit @param {number} cost @returns {string} */
function amount(unit, cost) {
  if (cost === 0) return "0";
  if (unit === "ns") return duration(cost);
  if (unit === "bytes") return scaled(cost, 1000, ["B", "kB", "MB", "GB", "TB"]);
  return Math.abs(cost) < 1e6 ? wholeNumber(cost) : scaled(cost, 1000, ["", "k", "M", "G", "T"]);
}

/** @param {number} part @param {number} whole @returns {string} */
function percent(part, whole, digits = 2) {
  return `${((100 * part) / (whole || 1)).toFixed(digits)}%`;
}

/** @param {string} path @returns {string} */
function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Where each part of `a::b<c::d>::e(f::g)` starts, up to the function's own name. @param {string} name @returns {number[]} */
function partStarts(name) {
  const starts = [0];
  let nesting = 0;
  for (let at = 0; at < name.length; at++) {
    if ("<([{".includes(name[at])) nesting++;
    else if (">)]}".includes(name[at]) && name[at - 1] !== "-") nesting = Math.max(0, nesting - 1);
    else if (nesting === 0 && name.startsWith("::", at) && /[\w~]/.test(name[at + 2] ?? "")) {
      starts.push(at + 2);
    }
  }
  return starts;
}

/** @param {string} name @returns {number} */
function ownNameStart(name) {
  return partStarts(name).at(-1) ?? 0;
}

/** The longest end of a name that fits; its own name is cut last. @param {string} name @param {number} room @returns {string} */
function fitted(name, room) {
  if (name.length <= room) return name;
  const starts = partStarts(name);
  const start = starts.find((at) => name.length - at <= room);
  return start ? name.slice(start) : `${name.substr(starts.at(-1) ?? 0, room - 1)}…`;
}

/** A pattern that only this name matches, here and on the command line. @param {string} name @returns {string} */
function exactly(name) {
  return `^${name.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")}$`;
}

/** `null` for what is no regular expression. @param {string} text @returns {RegExp | null} */
function pattern(text, flags = "") {
  const ignoresCase = text.startsWith("(?i)");
  try {
    return new RegExp(text.slice(ignoresCase ? 4 : 0), ignoresCase ? "i" : flags);
  } catch {
    return null;
  }
}

/** @param {string} word @returns {string} */
function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
