// Drawing in the style sheet's colours, sharply on any screen.

/** @type {Map<string, string>} */
const resolvedColours = new Map();

/** @param {string} name A variable in style.css. @param {string} theme @returns {string} */
function colour(name, theme) {
  return entry(resolvedColours, `${theme} ${name}`, () => {
    const probe = document.body.appendChild(span(""));
    probe.style.color = `var(--${name})`;
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  });
}

/** Clears a canvas of this size in CSS pixels. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height @returns {CanvasRenderingContext2D} */
function freshPen(canvas, width, height) {
  canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/**
 * Stacks layers of columns, the first at the bottom. A value of `full` is as high as the canvas.
 * @param {HTMLCanvasElement} canvas @param {[number, number]} size
 * @param {Float64Array[]} layers @param {string[]} colours @param {number} full @returns {void}
 */
function paintColumns(canvas, [width, height], layers, colours, full) {
  const pen = freshPen(canvas, width, height);
  const tops = layers[0].map((_, at) => layers.reduce((sum, layer) => sum + layer[at], 0));
  const step = width / tops.length;
  // Each layer is painted down to the bottom, the highest first, so that no seam shows.
  for (let index = layers.length - 1; index >= 0; index--) {
    if (!layers[index].some((value) => value > 0)) continue;
    pen.beginPath();
    pen.moveTo(0, height);
    tops.forEach((top, at) => {
      const y = height * (1 - top / (full || 1));
      pen.lineTo(at * step, y);
      pen.lineTo((at + 1) * step, y);
      tops[at] -= layers[index][at];
    });
    pen.lineTo(width, height);
    pen.fillStyle = colours[index];
    pen.fill();
  }
}

/** Adds `amount` to the columns from `start` to `end`, each its part. @param {Float64Array} columns @param {number} start @param {number} end @param {number} amount @returns {void} */
function spread(columns, start, end, amount) {
  const first = Math.max(0, Math.min(columns.length - 1, Math.floor(start)));
  if (end <= start) {
    columns[first] += amount;
    return;
  }
  for (let at = first; at < end && at < columns.length; at++) {
    columns[at] += (amount * (Math.min(end, at + 1) - Math.max(start, at))) / (end - start);
  }
}
