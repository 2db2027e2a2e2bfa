// Zoom and search for a flame graph that is opened by itself. The sizes are those of mod.rs.
{
  const [MARGIN, INNER, LETTER] = [10, 1180, 6.7];
  const HINT = "Click a frame to zoom, and press Escape to zoom out.";
  const status = /** @type {Element} */ (document.getElementById("status"));
  const frames = [...document.querySelectorAll("#frames > g")].map((group) => {
    const [title, box, label] = group.children;
    const [left, width, depth, rest] = (group.getAttribute("data-at") ?? "").split(" ").map(Number);
    const [about, first] = [title.textContent ?? "", label.textContent ?? ""];
    return { group, box, label, left, width, depth, about, first, name: about.slice(0, -rest) };
  });
  let said = HINT;

  /** Type arguments go first, then leading modules. @type {(name: string, room: number) => string} */
  const shorten = (name, room) => {
    let text = name;
    for (let last = ""; text.length > room && text !== last; ) {
      last = text;
      text = text.replace(/(\w)(?:::)?<[^<>]*>/g, "$1").replace(/(\w)\([^()]*\)/g, "$1");
    }
    const parts = text.split(/::(?!\{)/);
    while (parts.length > 1 && parts.join("::").length > room) parts.shift();
    text = parts.join("::");
    return text.length > room ? `${text.slice(0, room - 1)}…` : text;
  };

  /** @type {(zoomed: (typeof frames)[0] | undefined) => void} */
  const zoom = (zoomed) => {
    if (!zoomed) return;
    for (const { group, box, label, left, width, depth, name, first } of frames) {
      const overlap =
        Math.min(left + width, zoomed.left + zoomed.width) - Math.max(left, zoomed.left);
      const isCaller = depth < zoomed.depth;
      group.setAttribute("display", overlap > 1e-6 ? "inline" : "none");
      group.classList.toggle("caller", isCaller);
      if (overlap <= 1e-6) continue;
      const x = MARGIN + (isCaller ? 0 : (INNER * (left - zoomed.left)) / zoomed.width);
      const pixels = isCaller ? INNER : (INNER * width) / zoomed.width;
      const room = Math.floor((pixels - 5) / LETTER);
      box.setAttribute("x", String(x));
      box.setAttribute("width", String(pixels));
      label.setAttribute("x", String(x + 3));
      label.textContent = zoomed.depth === 0 || room < 4 ? first : shorten(name, room);
    }
  };

  /** @type {(text: string) => void} */
  const search = (text) => {
    /** @type {(name: string) => boolean} */
    let matches = (name) => name.includes(text);
    try {
      const wanted = new RegExp(text, "i");
      matches = (name) => wanted.test(name);
    } catch {
      // What is no regular expression is looked for as it stands.
    }
    const found = frames.filter(({ group, name, depth }) =>
      group.classList.toggle("match", text !== "" && depth > 0 && matches(name)),
    );
    let [share, end] = [0, 0];
    for (const { left, width } of found.sort((a, b) => a.left - b.left)) {
      share += Math.max(0, left + width - Math.max(left, end));
      end = Math.max(end, left + width);
    }
    said = text ? `Matched: ${(100 * share).toFixed(2)}%, in ${found.length} of the frames` : HINT;
    status.textContent = said;
  };

  const field = /** @type {HTMLInputElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "input")
  );
  Object.assign(field, { type: "search", placeholder: "Search by regular expression  /" });
  field.style.cssText = "width: 100%; height: 100%; box-sizing: border-box; font: inherit";
  field.ariaLabel = "Search";
  field.oninput = () => search(field.value);
  const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
  for (const [name, value] of Object.entries({ x: 930, y: 49, width: 260, height: 22 })) {
    holder.setAttribute(name, String(value));
  }
  holder.append(field);
  status.after(holder);
  status.textContent = said;

  for (const frame of frames) {
    frame.group.addEventListener("click", () => zoom(frame));
    frame.group.addEventListener("pointerenter", () =>
      status.replaceChildren(frame.about.slice(-175)),
    );
    frame.group.addEventListener("pointerleave", () => status.replaceChildren(said));
  }
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom(frames[0]);
    if (event.target === field || !(event.key === "/" || (event.key === "f" && event.ctrlKey)))
      return;
    event.preventDefault();
    field.focus();
  });
}
