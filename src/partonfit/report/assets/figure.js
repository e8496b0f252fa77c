// A Plot of figure.py on the page: its legend, and pointing at, zooming and saving its panels.
"use strict";

const tooltip = d3.select("#tooltip");

class Figure {
  constructor(element, plot) {
    this.element = element;
    this.hidden = new Set();
    this.legend = d3.select(element).insert("div", "figcaption").attr("class", "legend");
    this.grid = d3.select(element).insert("div", "figcaption").attr("class", "panels");
    this.plot = plot;
    this.zooms = [];
  }

  /** Give each panel its room, so that nothing moves when it is drawn. */
  arrange(room) {
    const { panels, size, columns } = this.plot;
    this.room = room;
    const boxes = panels.map(panel => panel && layout(panel, size, room)),
      first = boxes.find(Boolean);
    if (JSON.stringify(boxes) === JSON.stringify(this.boxes)) return;
    this.boxes = boxes;
    this.drawn = false;
    if (columns)
      this.grid
        .style("display", "grid")
        .style("grid-template-columns", `repeat(${columns}, minmax(0, ${first.outer[0]}px))`);
    const cells = this.grid.selectAll(".panel").data(boxes);
    this.cells = cells
      .enter()
      .append("div")
      .attr("class", "panel")
      .merge(cells)
      .style("width", box => (box ?? first).outer[0] + "px")
      .style("aspect-ratio", box => (box ?? first).outer.join(" / "));
  }

  draw() {
    this.drawn = true;
    this.cells.each((box, i) => box && this.drawCell(i));
    this.drawLegend();
  }

  drawCell(i) {
    const cell = d3.select(this.cells.nodes()[i]).html(""),
      panel = this.plot.panels[i],
      box = this.boxes[i];
    const svg = cell
      .append("svg")
      .attr("role", "img")
      .attr("aria-label", readable(`${panel.y.label} against ${panel.x.label}. ${panel.title}`));
    drawPanel(svg, panel, box, this.hidden, this.zooms[i] ?? {}).forEach((frame, level) => {
      frame.g
        .append("rect")
        .attr("class", "interaction")
        .attr("width", box.width)
        .attr("height", frame.height)
        .attr("fill", "transparent");
      frame.g
        .on("mousemove", () => point(panel, frame))
        .on("mouseleave", () => tooltip.property("hidden", true))
        .on("dblclick", () => this.zoom(i, undefined))
        .on(
          "pointermove",
          () => d3.event.pointerType === "mouse" && this.allowZoom(i, frame, level),
        );
    });
    const buttons = cell.append("div").attr("class", "save");
    buttons
      .append("button")
      .text("SVG")
      .attr("title", "Save this panel")
      .on("click", () => this.saveSvg(i));
    buttons
      .append("button")
      .text("PDF")
      .attr("title", "Print this panel alone, or save it as PDF")
      .on("click", () => this.print(i));
  }

  /** A brush is dear, and stops a finger from scrolling, so a frame gets one when a mouse arrives. */
  allowZoom(i, frame, level) {
    const brush = d3
      .brush()
      .extent([
        [0, 0],
        [this.boxes[i].width, frame.height],
      ])
      .on("end", () => {
        const [[x0, y0], [x1, y1]] = d3.event.selection ?? [
          [0, 0],
          [0, 0],
        ];
        if (x1 - x0 < 3 || y1 - y0 < 3) return;
        const y = { ...this.zooms[i]?.y, [level]: [y1, y0].map(frame.y.invert) };
        this.zoom(i, { x: [x0, x1].map(frame.x.invert), y });
      });
    frame.g.on("pointermove", null).append("g").attr("class", "interaction").call(brush);
  }

  zoom(i, ranges) {
    this.zooms[i] = ranges;
    this.drawCell(i);
    this.drawLegend();
  }

  /** Return one mark for each label in these panels, and the arrowhead if `within` has one. */
  entries(panels, within) {
    const found = new Map();
    for (const panel of panels.filter(Boolean)) {
      for (const mark of [...panel.marks, ...(panel.below?.marks ?? [])]) {
        if (mark.label && !found.has(mark.label)) found.set(mark.label, mark);
      }
    }
    return [...found.values(), ...(within.querySelector(".arrowhead") ? [{ label: OUTSIDE }] : [])];
  }

  drawLegend() {
    this.legend.html("");
    if (this.plot.note) this.legend.append("strong").text(readable(this.plot.note));
    for (const entry of this.entries(this.plot.panels, this.grid.node())) {
      const item = this.legend
        .append(entry.look ? "button" : "span")
        .attr("aria-label", readable(entry.label));
      const svg = item.append("svg").attr("font-family", FONT),
        width = drawEntry(svg, entry);
      svg.attr("viewBox", `0 0 ${width} 18`).attr("width", width).attr("height", 18);
      if (!entry.look) continue;
      item.attr("aria-pressed", !this.hidden.has(entry.label)).on("click", () => {
        this.hidden.delete(entry.label) || this.hidden.add(entry.label);
        this.draw();
      });
    }
  }

  /** Return a panel as it now stands, as an SVG element of its own with the legend under it. */
  alone(i) {
    const drawn = this.cells.nodes()[i].querySelector("svg"),
      svg = d3.select(drawn.cloneNode(true));
    const entries = this.entries([this.plot.panels[i]], drawn).filter(
      entry => !this.hidden.has(entry.label),
    );
    let [width, y] = this.boxes[i].outer,
      x = 0;
    width = Math.max(width, widest([this.plot.note, ...entries.map(entry => entry.label)]) + 56);
    svg.selectAll(".interaction").remove();
    svg.selectAll("clipPath").attr("id", function () {
      return `${this.id}-alone`;
    });
    svg.selectAll("[clip-path]").attr("clip-path", function () {
      return this.getAttribute("clip-path").replace(")", "-alone)");
    });
    if (this.plot.note) {
      drawLabel(svg, this.plot.note, 8, y + 13, { anchor: 0 });
      y += 18;
    }
    for (const entry of entries) {
      const g = svg.append("g"),
        own = drawEntry(g, entry) + 8;
      if (x && x + own > width - 8) [x, y] = [0, y + 18];
      g.attr("transform", `translate(${x + 8},${y})`);
      x += own;
    }
    const height = Math.ceil(y + (entries.length ? 24 : 0));
    width = Math.ceil(width);
    svg
      .insert("rect", ":first-child")
      .attr("width", width)
      .attr("height", height)
      .attr("fill", "#fff");
    return svg
      .attr("viewBox", `0 0 ${width} ${height}`)
      .attr("width", width)
      .attr("height", height)
      .node();
  }

  fileName(i) {
    return this.element.dataset.name + (this.plot.panels.length > 1 ? `-${i + 1}` : "");
  }

  saveSvg(i) {
    download(
      `${this.fileName(i)}.svg`,
      "image/svg+xml",
      new XMLSerializer().serializeToString(this.alone(i)),
    );
  }

  /** Print one panel on a sheet of its own size, which the browser can save as PDF. */
  print(i) {
    const svg = this.alone(i),
      sheet = d3.select("body").append("div").attr("id", "sheet"),
      title = document.title;
    const [width, height] = ["width", "height"].map(side => svg.getAttribute(side));
    sheet.append(() => svg).style("display", "block");
    sheet.append("style").text(`@page { size: ${width}px ${height}px; margin: 0; }
      @media screen { #sheet { display: none; } } @media print { main { display: none; } }`);
    document.title = this.fileName(i);
    addEventListener(
      "afterprint",
      () => {
        sheet.remove();
        document.title = title;
      },
      { once: true },
    );
    window.print();
  }
}

function download(name, type, text) {
  const url = URL.createObjectURL(new Blob([text], { type }));
  d3.create("a").attr("download", name).attr("href", url).node().click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}

/** Return the lines that describe the marks nearest to a place in a frame. */
function valuesAt(panel, frame, [left, top]) {
  const named = (axis, value) =>
    axis.names?.length ? axis.names[Math.round(value)] : shown(value);
  const cells = frame.marks.find(mark => mark.kind === "Cells");
  if (cells) {
    const row = Math.round(frame.y.invert(top)),
      column = Math.round(frame.x.invert(left));
    return [
      `${named(frame.axis, row)}, ${named(panel.x, column)}: ${shown(cells.values[row]?.[column])}`,
    ];
  }
  const marks = frame.marks.filter(
    mark => mark.kind === "Points" || (mark.kind === "Curve" && linesOf(mark).length === 1),
  );
  let nearest = { distance: Infinity };
  for (const mark of marks) {
    linesOf(mark)[0].forEach((y, i) => {
      const up = mark.kind === "Points" ? frame.y(y) - top : 0;
      const distance = Math.hypot(frame.x(mark.x[i]) + mark.look.nudge - left, up);
      if (distance < nearest.distance) nearest = { distance, mark, i };
    });
  }
  const { mark: found, i } = nearest;
  if (!found) return [];
  const lines = marks
    .filter(mark => mark.x === found.x && (mark === found || mark.look.size))
    .map(mark => {
      const y = linesOf(mark)[0][i];
      const [down, up] = mark.band
        ? [y - mark.band[0][i], mark.band[1][i] - y]
        : [mark.error?.[i], mark.error?.[i]];
      const [minus, plus] = [down, up].map(side => (side > 0 ? shown(side, 3) : "0"));
      const spread =
        Math.abs(up - down) > 0.01 * up + 1e-4 * Math.abs(y)
          ? ` +${plus} −${minus}`
          : up > 0
            ? ` ± ${plus}`
            : "";
      return `${mark.label || frame.axis.label}: ${named(frame.axis, y)}${mark.describe?.(i) ?? spread}`;
    });
  const details = marks
    .filter(mark => mark.x === found.x)
    .flatMap(mark => Object.entries(mark.details ?? {}));
  const where = [
    `${panel.x.label} = ${named(panel.x, found.x[i])}`,
    ...details.map(([name, values]) => `${name} = ${shown(values[i])}`),
  ];
  return [where.join(", "), ...lines];
}

function point(panel, frame) {
  const lines = valuesAt(panel, frame, d3.mouse(frame.g.node())),
    { clientX, clientY } = d3.event;
  tooltip
    .property("hidden", !lines.length)
    .html("")
    .selectAll("div")
    .data(lines)
    .enter()
    .append("div")
    .text(readable);
  const { offsetWidth, offsetHeight } = tooltip.node();
  tooltip
    .style("left", Math.max(0, Math.min(clientX + 14, innerWidth - offsetWidth - 20)) + "px")
    .style(
      "top",
      (clientY + offsetHeight + 18 > innerHeight ? clientY - offsetHeight - 10 : clientY + 18) +
        "px",
    );
}
