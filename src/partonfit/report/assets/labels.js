// Text in figures. labels.py says how a label holds its indices and bars.
"use strict";

const FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif";
const FONT_SIZE = 12;
const LOWER = "\ue000",
  RAISE = "\ue001",
  BAR = "\u0304";
const ruler = document.createElement("canvas").getContext("2d");

/** Split a label into runs of one level, each barred letter alone, and place them from x = 0. */
function typeset(label, size = FONT_SIZE) {
  const runs = [];
  let end = 0,
    subscriptStart = null;
  const clean = label.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]+/gu, " ");
  for (const [, level, index, rest] of clean.matchAll(
    /([\ue000\ue001])([^\ue002]*)\ue002|([^\ue000-\ue002]+)/g,
  )) {
    const own = level ? 0.75 * size : size;
    const y = level === LOWER ? 0.25 * size : level === RAISE ? -0.42 * size : 0;
    let x = level === RAISE && subscriptStart !== null ? subscriptStart : end;
    subscriptStart = level === LOWER ? x : null;
    ruler.font = `${own}px ${FONT}`;
    for (const piece of (index ?? rest).split(/(.\u0304)/u).filter(Boolean)) {
      const text = piece.replaceAll(BAR, "");
      const { width, actualBoundingBoxAscent } = ruler.measureText(text);
      const bar = piece.endsWith(BAR) ? y - actualBoundingBoxAscent - 0.15 * size : null;
      runs.push({ text, x, y, size: own, width, bar });
      x += width;
    }
    end = Math.max(end, x);
  }
  return { runs, width: end };
}

/**
 * Draw a label whose `anchor` (0 left, 0.5 middle, 1 right) lies at (x, y), shrunk to fit `room`.
 * Bars are lines, because fonts and viewers of SVG misplace a combining bar.
 */
function drawLabel(
  parent,
  label,
  x,
  y,
  { anchor = 0.5, turned = false, room = Infinity, size } = {},
) {
  const { runs, width } = typeset(label, size);
  const shrink = Math.min(1, room / width);
  const group = parent
    .append("g")
    .attr(
      "transform",
      `translate(${x},${y}) rotate(${turned ? -90 : 0}) scale(${shrink}) translate(${-anchor * width},0)`,
    );
  for (const run of runs) {
    group
      .append("text")
      .attr("x", run.x)
      .attr("y", run.y)
      .attr("font-size", run.size)
      .text(run.text.replaceAll(" ", "\u00a0"));
    if (run.bar !== null) {
      group
        .append("path")
        .attr("class", "bar")
        .attr("stroke", "#000")
        .attr("stroke-width", 0.075 * run.size)
        .attr("d", `M${run.x + 0.08 * run.width},${run.bar}h${0.88 * run.width}`);
    }
  }
}

/** Return a label for running text, with its indices as in R_s. */
function readable(label) {
  return label.replaceAll(LOWER, "_").replaceAll(RAISE, "^").replaceAll("\ue002", "");
}

/** Return a tick's label: 0.02, or 2×10⁻⁵ where that would be long. */
function tickLabel(value, powers) {
  if (!powers || value === 0) return shown(value, 10).replace("-", "−");
  const [digits, power] = Number(value.toPrecision(10))
    .toExponential()
    .replaceAll("-", "−")
    .replace("+", "")
    .split("e");
  return `${digits === "1" ? "" : digits + "×"}10${RAISE}${power}\ue002`;
}

/** Return a value to at most five digits, which is what the page stores. */
function shown(value, digits = 5) {
  return Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : "";
}
