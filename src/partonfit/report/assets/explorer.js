// The PDF explorer. Each value was read from the set itself, so nothing is interpolated here.
"use strict";

const over = (a, b) => (b ? a / b : NaN);
const median = values => d3.median(values.filter(Number.isFinite)) ?? 0;
const guide = (y, dashes = [], label = "") => ({
  kind: "Rule",
  y,
  label,
  look: { colour: "#444", width: 0.8, dashes, nudge: 0 },
});

/**
 * Each view turns a set's point and the first set's, as { central, error, down, up }, into the value
 * to draw and its downward and upward errors. They are those of curves.py.
 */
const VIEWS = {
  values: { label: name => name, value: own => [own.central, own.down, own.up] },
  "ratio to the first set": {
    label: name => `ratio of ${name}`,
    value: (own, first) =>
      [own.central, ...(first.central < 0 ? [own.up, own.down] : [own.down, own.up])].map(
        (value, i) => over(value, i ? Math.abs(first.central) : first.central),
      ),
    guides: [guide(1)],
    limits(curves) {
      const reaches = curves.map(({ band }) =>
        median(band[0].map((low, i) => Math.max(1 - low, band[1][i] - 1))),
      );
      const half = Math.min(Math.max(3 * d3.max(reaches), 0.01), 1.5);
      return [1 - half, 1 + half];
    },
    relative: true,
  },
  "relative error": {
    label: name => `error of ${name} (%)`,
    value: own => [100 * over(own.error, Math.abs(own.central)) || NaN],
    log: true,
    limits: () => [0.1, 300],
  },
  "difference from the first set": {
    label: name => `difference of ${name} / σ of both`,
    value: (own, first) => [over(own.central - first.central, Math.hypot(own.error, first.error))],
    guides: [guide(0), guide(-1, [4, 3], "±1σ"), guide(1, [4, 3], "±1σ")],
    relative: true,
    othersOnly: true,
  },
};

class Explorer extends Figure {
  constructor(element, data) {
    super(element, null);
    this.data = data;
    this.form = element.querySelector("form");
    const { quantity, view, scale } = this.form.elements;
    data.quantities.forEach((name, i) => quantity.add(new Option(readable(name), i)));
    for (const [name, { othersOnly }] of Object.entries(VIEWS)) {
      if (data.sets.length > 1 || !othersOnly) view.add(new Option(name));
    }
    scale.max = data.scales.length - 1;
    scale.value = 0;
    this.form.addEventListener("input", ({ target }) => {
      if (target !== scale) this.zooms = [];
      this.describe();
      this.arrange(this.room);
      this.draw();
    });
    element.querySelector(".caption button").addEventListener("click", () => this.saveCsv());
    this.describe();
  }

  /** Make the plot and the table from the controls. */
  describe() {
    const { x, scales, quantities, limits, sets } = this.data,
      controls = this.form.elements;
    const which = controls.quantity.value,
      stop = controls.scale.value,
      view = VIEWS[controls.view.value];
    const points = sets.map(set => {
      const [central, error, down = error, up = error] = set.values[which][stop];
      return x.map((_, i) => ({ central: central[i], error: error[i], down: down[i], up: up[i] }));
    });
    const curves = sets
      .map(({ label, look }, s) => {
        const values = points[s].map((own, i) => view.value(own, points[0][i]));
        const banded = values.some(([, , up]) => up > 0);
        const band = banded && [
          values.map(([y, down]) => y - down),
          values.map(([y, , up]) => y + up),
        ];
        const describe = i => {
          const [down, up] = values[i].slice(1).map(side => shown(side));
          return !banded || up === "0" ? "" : down === up ? ` ± ${up}` : ` +${up} −${down}`;
        };
        return {
          kind: "Curve",
          x,
          y: values.map(([y]) => y),
          label,
          look,
          band: band || undefined,
          values,
          describe,
        };
      })
      .slice(view.othersOnly ? 1 : 0);

    const log = controls.axis.value === "logarithmic";
    const panel = {
      x: { label: "x", log, limits: [log ? x[0] : 0, 1] },
      y: {
        label: view.label(quantities[which]),
        log: view.log,
        limits: view.limits?.(curves) ?? (view.guides ? null : limits[which]),
      },
      marks: [...(view.guides ?? []), ...curves],
      title: `Q = ${scales[stop]} GeV`,
    };
    this.plot = {
      panels: [panel],
      size: [760, 400],
      note: view.relative ? `reference: ${sets[0].label}` : "",
    };
    controls.q.value = `${scales[stop]} GeV`;
    controls.scale.setAttribute("aria-valuetext", controls.q.value);
    this.tabulate(panel, curves);
  }

  tabulate(panel, curves) {
    const columns = [["x", this.data.x]];
    for (const { label, values } of curves) {
      const symmetric = values.every(([, down, up]) => Object.is(down, up));
      const names =
        values[0].length === 1 ? [] : symmetric ? ["error"] : ["error down", "error up"];
      [label, ...names.map(name => `${label}: ${name}`)].forEach((name, k) =>
        columns.push([name, values.map(row => row[k])]),
      );
    }
    this.header = columns.map(([name]) => name);
    this.rows = this.data.x.map((_, i) => columns.map(([, values]) => shown(values[i])));
    const root = d3.select(this.element);
    root.select(".caption span").text(readable(`${panel.y.label} at ${panel.title}.`));
    root
      .select("thead")
      .html("")
      .append("tr")
      .selectAll("th")
      .data(this.header)
      .enter()
      .append("th")
      .attr("class", "number")
      .append("button")
      .text(String);
    root
      .select("tbody")
      .html("")
      .selectAll("tr")
      .data(this.rows)
      .enter()
      .append("tr")
      .selectAll("td")
      .data(row => row)
      .enter()
      .append("td")
      .attr("class", "number")
      .text(String);
  }

  fileName() {
    const { y, title } = this.plot.panels[0];
    return readable(`${y.label} ${title}`)
      .replaceAll(BAR, "bar")
      .replaceAll("/", " over ")
      .replace(/[^\p{L}\p{N}.+−]+/gu, "_");
  }

  /** A name that a spreadsheet would run as a formula gets a leading ', as in the other tables. */
  saveCsv() {
    const header = this.header.map(name => (/^\s*[-=+@]/.test(name) ? `'${name}` : name));
    download(`${this.fileName()}.csv`, "text/csv", d3.csvFormatRows([header, ...this.rows]));
  }
}
