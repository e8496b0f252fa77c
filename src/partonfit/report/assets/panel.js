// Draw one Panel of figure.py as SVG, with D3.
"use strict";

const OUTSIDE = "outside the frame";
const STRIP = 62;
const SYMBOLS = {
  circle: d3.symbolCircle,
  square: d3.symbolSquare,
  diamond: d3.symbolDiamond,
  triangle: d3.symbolTriangle,
  cross: d3.symbolCross,
  star: d3.symbolStar,
  wye: d3.symbolWye,
};
const cellColour = value => d3.interpolateRdBu((1 - value) / 2);
let clipCount = 0;

const linesOf = curve => (Array.isArray(curve.y[0]) ? curve.y : [curve.y]);
const widest = (names = []) => d3.max(names, name => typeset(name).width) ?? 0;

/** Return the margins and sizes of a panel whose frame should be `size`, within a width of `room`. */
function layout(panel, size, room) {
  const left = panel.y.names?.length ? widest(panel.y.names) + 28 : 66;
  const right = panel.marks.some(mark => mark.kind === "Cells") ? 76 : 14;
  const width = Math.max(Math.min(size[0], room - left - right), Math.min(size[0], 170));
  const turned = widest(panel.x.names) * (panel.x.names?.length ?? 0) > width;
  const top = 22,
    height = size[1],
    strip = panel.below ? STRIP : 0;
  const bottom = turned ? widest(panel.x.names) + 32 : 42;
  return {
    left,
    top,
    width,
    height,
    strip,
    bottom,
    turned,
    outer: [left + width + right, top + height + strip + bottom],
  };
}

/** Return every value that a mark has along "x" or "y". */
function reach(mark, which) {
  if (mark.kind === "Rule") return which in mark ? [mark[which]] : [];
  if (which === "x") return mark.x ?? [];
  const bars = (mark.error ?? []).flatMap((error, i) => [mark.y[i] - error, mark.y[i] + error]);
  return [mark.y ?? [], mark.band ?? [], mark.lower ?? [], mark.upper ?? [], bars].flat(2);
}

function makeScale(axis, which, marks, range, zoom) {
  const scale = (axis.log ? d3.scaleLog() : d3.scaleLinear()).range(range);
  if (zoom) return scale.domain(zoom);
  if (axis.names?.length) {
    const ends = [-0.5, axis.names.length - 0.5];
    return scale.domain(which === "x" ? ends : ends.reverse());
  }
  if (axis.limits) return scale.domain(axis.limits);
  const [to, from] = axis.log ? [Math.log, Math.exp] : [Number, Number];
  const [low = 0, high = 1] = d3.extent(
    marks
      .flatMap(mark => reach(mark, which))
      .map(to)
      .filter(Number.isFinite),
  );
  const pad = 0.07 * (high - low) || (axis.log ? 0.5 : 0.1 * Math.abs(high) || 1);
  const nudge = which === "x" ? (d3.max(marks, mark => mark.look?.nudge) ?? 0) : 0;
  const spare = ((high - low + 2 * pad) * nudge) / Math.abs(range[1] - range[0]);
  return scale.domain([from(low - pad), from(high + pad + spare)]);
}

/** Return [value, label] for ticks that lie about `gap` pixels apart. */
function ticksOf(axis, scale, gap) {
  const [low, high] = d3.extent(scale.domain());
  const within = value =>
    value >= low * (1 - 1e-4 * Math.sign(low)) && value <= high * (1 + 1e-4 * Math.sign(high));
  if (axis.names?.length) return axis.names.map((name, i) => [i, name]).filter(([i]) => within(i));
  const count = Math.max(3, Math.abs(scale.range()[1] - scale.range()[0]) / gap);
  const decades = Math.log10(high / low);
  if (axis.log && decades > 0.7) {
    const steps = decades > 2 ? [1] : 3 * decades > count + 1 ? [1, 3] : [1, 2, 5];
    const stride = Math.ceil(decades / (1.7 * count));
    const values = d3
      .range(Math.floor(Math.log10(low)), Math.log10(high) + 1)
      .filter(power => power % stride === 0)
      .flatMap(power => steps.map(step => Number(`${step}e${power}`)))
      .filter(within);
    const powers = values.some(value => value < 0.01 || value >= 1e4);
    return values.map(value => [value, tickLabel(value, powers && (value < 1 || value >= 100))]);
  }
  const values = d3
    .ticks(low, high, count)
    .filter(value => !axis.integer || Number.isInteger(value));
  const largest = d3.max(values, Math.abs);
  return values.map(value => [value, tickLabel(value, largest < 1e-3 || largest >= 1e6)]);
}

function stroke(path, look, width = look.width) {
  return path
    .attr("fill", "none")
    .attr("stroke", look.colour)
    .attr("stroke-width", width)
    .attr("stroke-dasharray", look.dashes.join(" ") || null);
}

function fill(path, look) {
  return stroke(path, look, 0.6).attr("fill", look.colour).attr("fill-opacity", look.opacity);
}

/** How each kind of mark is drawn into `g`. The scales `x` and `y` give pixels. */
const MARKS = {
  Curve(g, mark, x, y) {
    if (mark.band) MARKS.Shade(g, { ...mark, lower: mark.band[0], upper: mark.band[1] }, x, y);
    const line = d3
      .line()
      .defined(Number.isFinite)
      .x((_, i) => x(mark.x[i]))
      .y(y);
    stroke(
      g.append("path").attr("class", "curve").attr("d", linesOf(mark).map(line).join("")),
      mark.look,
    );
  },
  Shade(g, { x: at, lower, upper, look }, x, y) {
    const area = d3
      .area()
      .defined((_, i) => Number.isFinite(lower[i] + upper[i]))
      .x(x)
      .y0((_, i) => y(lower[i]))
      .y1((_, i) => y(upper[i]));
    fill(g.append("path").attr("d", area(at)), look);
  },
  Polygon(g, mark, x, y) {
    fill(
      g.append("path").attr(
        "d",
        d3
          .line()
          .x(x)
          .y((_, i) => y(mark.y[i]))(mark.x) + "Z",
      ),
      mark.look,
    );
  },
  Points(g, { x: at, y: values, error, look }, x, y) {
    const finite = d3.range(at.length).filter(i => Number.isFinite(at[i] + values[i]));
    if (error) {
      const bars = finite
        .filter(i => error[i] > 0)
        .map(
          i => `M${x(at[i]) + look.nudge},${y(values[i] - error[i])}V${y(values[i] + error[i])}`,
        );
      stroke(g.append("path").attr("d", bars.join("")), { ...look, dashes: [] }, look.width / 1.7);
    }
    if (!look.size) return;
    g.append("g")
      .attr("fill", look.hollow ? "none" : look.colour)
      .attr("stroke", look.colour)
      .attr("stroke-width", 0.8)
      .selectAll("path")
      .data(finite)
      .enter()
      .append("path")
      .attr(
        "d",
        d3
          .symbol()
          .type(SYMBOLS[look.marker])
          .size(0.7 * look.size ** 2)()
          .replace(/(\.\d\d)\d+(?![\de])/g, "$1"),
      )
      .attr("transform", i => `translate(${x(at[i]) + look.nudge},${y(values[i])})`);
  },
  Rule(g, mark, x, y) {
    const path = "x" in mark ? `M${x(mark.x)},-5000v10000` : `M0,${y(mark.y)}h5000`;
    stroke(g.append("path").attr("d", path), mark.look);
  },
  Cells(g, { values }, x, y) {
    values.forEach((row, r) =>
      row.forEach((value, c) => {
        g.append("path")
          .attr("shape-rendering", "crispEdges")
          .attr("fill", Number.isFinite(value) ? cellColour(value) : "none")
          .attr("d", `M${x(c - 0.5)},${y(r - 0.5)}H${x(c + 0.5)}V${y(r + 0.5)}H${x(c - 0.5)}Z`);
      }),
    );
  },
};

/** Return a scale whose pixels are short and finite. A logarithmic one puts y ≤ 0 below its frame. */
function pixels(scale) {
  return value => {
    const at = scale(value);
    return Number.isNaN(at) ? 3000 : Math.round(100 * Math.max(-3000, Math.min(3000, at))) / 100;
  };
}

function drawArrowhead(g, colour, x, y, direction) {
  g.append("path")
    .attr("class", "arrowhead")
    .attr("fill", "none")
    .attr("stroke", colour)
    .attr("stroke-width", 1.4)
    .attr("d", `M${x - 4},${y + 6 * direction}l4,${-6 * direction}l4,${6 * direction}`);
}

/** Point to the values above and below the frame. Along a curve, a few heads are enough. */
function drawArrowheads(g, mark, x, y, width, height) {
  const taken = new Set();
  for (const values of [...linesOf(mark), ...(mark.band ?? [])]) {
    values.forEach((value, i) => {
      const across = x(mark.x[i]),
        up = y(value),
        above = up < -0.5;
      if (Number.isNaN(value) || across < 0 || across > width || !(above || up > height + 0.5))
        return;
      const place = `${above} ${mark.kind === "Curve" ? Math.round(across / 24) : i}`;
      if (!taken.has(place))
        drawArrowhead(
          g,
          mark.look.colour,
          across + mark.look.nudge,
          above ? 1 : height - 1,
          above ? 1 : -1,
        );
      taken.add(place);
    });
  }
}

function drawColourScale(g, quantity, left, height) {
  for (const step of d3.range(40)) {
    g.append("rect")
      .attr("x", left)
      .attr("y", (step * height) / 40)
      .attr("width", 12)
      .attr("height", height / 40 + 0.5)
      .attr("fill", cellColour(1 - (step + 0.5) / 20));
  }
  for (const value of [-1, 0, 1])
    drawLabel(g, tickLabel(value), left + 16, ((1 - value) * height) / 2 + 4, { anchor: 0 });
  drawLabel(g, quantity, left + 48, height / 2, { turned: true, room: height });
}

/** Draw the marks and the y axis of a panel or its strip, and return what pointing at it needs. */
function drawFrame(svg, box, { axis, marks, top, height, x, xTicks, zoom }) {
  const g = svg
    .append("g")
    .attr("class", "frame")
    .attr("transform", `translate(${box.left},${top})`);
  const y = makeScale(axis, "y", marks, [height, 0], zoom),
    yTicks = ticksOf(axis, y, 38);
  const clip = `clip-${++clipCount}`;
  g.append("clipPath")
    .attr("id", clip)
    .append("rect")
    .attr("width", box.width)
    .attr("height", height);
  const inside = g.append("g").attr("clip-path", `url(#${clip})`);
  if (axis.names?.length) {
    inside
      .append("path")
      .attr("stroke", "#e4e4e4")
      .attr("d", yTicks.map(([at]) => `M0,${y(at)}h${box.width}`).join(""));
  }
  for (const mark of marks) MARKS[mark.kind](inside, mark, pixels(x), pixels(y));
  for (const mark of marks) {
    if (mark.kind === "Curve" || mark.kind === "Points")
      drawArrowheads(g, mark, pixels(x), pixels(y), box.width, height);
    if (mark.kind === "Cells") drawColourScale(g, mark.quantity, box.width + 12, height);
  }
  const ticks = [
    ...xTicks.map(([at]) => `M${x(at)},${height}v-4`),
    ...yTicks.map(([at]) => `M0,${y(at)}h4`),
  ];
  g.append("path")
    .attr("fill", "none")
    .attr("stroke", "#000")
    .attr("d", `M0,0H${box.width}V${height}H0Z${ticks.join("")}`);
  for (const [at, label] of yTicks) {
    const besideStrip = box.strip && Math.abs(top + y(at) - box.top - box.height) < 6;
    if (!besideStrip) drawLabel(g, label, -4, y(at) + 4, { anchor: 1, room: box.left - 22 });
  }
  const room = box.strip ? height + 8 : height + 36;
  drawLabel(g, axis.label, 14 - box.left, height / 2, { turned: true, room });
  return { g, axis, marks, x, y, height };
}

/** Draw a panel into an empty `svg`, without the marks whose label is hidden. Return its frames. */
function drawPanel(svg, panel, box, hidden, zoom) {
  svg.attr("viewBox", `0 0 ${box.outer.join(" ")}`).attr("font-family", FONT);
  const visible = marks => marks.filter(mark => !hidden.has(mark.label));
  const x = makeScale(panel.x, "x", panel.marks, [0, box.width], zoom.x),
    xTicks = ticksOf(panel.x, x, 55);
  const parts = [[panel, box.top, box.height]];
  if (panel.below) parts.push([panel.below, box.top + box.height, box.strip]);
  const frames = parts.map(([part, top, height], i) =>
    drawFrame(svg, box, {
      axis: part.y,
      marks: visible(part.marks),
      top,
      height,
      x,
      xTicks,
      zoom: zoom.y?.[i],
    }),
  );
  const base = box.top + box.height + box.strip,
    middle = box.left + box.width / 2;
  let free = -Infinity;
  for (const [at, label] of xTicks) {
    const half = typeset(label).width / 2;
    if (box.turned)
      drawLabel(svg, label, box.left + x(at) + 4, base + 5, { anchor: 1, turned: true });
    else if (x(at) - half >= free) {
      drawLabel(svg, label, box.left + x(at), base + 16);
      free = x(at) + half + (panel.x.names?.length ? -1 : 4);
    }
  }
  drawLabel(svg, panel.x.label, middle, base + box.bottom - 9, { room: box.width + 24 });
  drawLabel(svg, panel.title, middle, box.top - 6, { room: box.width + 24 });
  return frames;
}

/** Draw a legend's entry from (0, 0), 18 pixels high, and return its width. */
function drawEntry(g, { kind, label, look, band, error }) {
  const same = value => value,
    ends = value => [value, value],
    x = [1, 33];
  if (kind === "Points")
    MARKS.Points(
      g,
      { x: [17], y: [9], error: error && [7], look: { ...look, nudge: 0 } },
      same,
      same,
    );
  else if (kind === "Shade" || kind === "Polygon")
    MARKS.Shade(g, { x, lower: ends(3), upper: ends(15), look }, same, same);
  else if (look)
    MARKS.Curve(g, { x, y: ends(9), band: band && [ends(3), ends(15)], look }, same, same);
  else drawArrowhead(g, "#444", 17, 6, 1);
  drawLabel(g, label, 38, 13, { anchor: 0 });
  return 40 + typeset(label).width;
}
