// Start the page: draw figures as they come into view, sort tables, follow links, and print.
"use strict";

/** Read what payload.py wrote. Arrays become nested lists. */
function unpack(text) {
  const { pool, parts } = JSON.parse(text);
  const nested = (flat, [rows, ...rest]) => {
    const step = flat.length / rows;
    return rest.length
      ? d3.range(rows).map(row => nested(flat.subarray(row * step, (row + 1) * step), rest))
      : Array.from(flat);
  };
  const shared = pool.map(item => {
    if (!Array.isArray(item)) return item;
    const bytes = atob(item[0]),
      bits = new Uint32Array(bytes.length / 3);
    for (let i = 0; i < bits.length; i++) {
      bits[i] =
        (bytes.charCodeAt(3 * i) << 24) |
        (bytes.charCodeAt(3 * i + 1) << 16) |
        (bytes.charCodeAt(3 * i + 2) << 8);
    }
    return nested(new Float32Array(bits.buffer), item[1]);
  });
  const resolve = value => {
    if (value === null || typeof value !== "object") return value;
    if (typeof value.$ === "number") return shared[value.$];
    for (const key in value) value[key] = resolve(value[key]);
    return value;
  };
  return resolve(parts);
}

const parts = unpack(document.getElementById("payload").textContent);
const figures = new Map(
  [...document.querySelectorAll("figure")].map(element => {
    const part = parts[element.dataset.name];
    return [
      element,
      part.kind === "Explorer" ? new Explorer(element, part) : new Figure(element, part),
    ];
  }),
);

const inView = new IntersectionObserver(
  entries => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting && !figures.get(target).drawn) figures.get(target).draw();
    }
  },
  { rootMargin: "400px" },
);

/** Draw what is unfolded but not yet in view, a figure at a time, so that the page still responds. */
function drawAhead() {
  const next = [...figures.values()].find(
    ({ drawn, element }) => !drawn && !element.closest("details:not([open])"),
  );
  next?.draw();
  if (next) setTimeout(drawAhead, 30);
}

let room;
function arrange() {
  const before = room;
  room = document.querySelector("h1").clientWidth;
  if (room === before) return;
  for (const [element, figure] of figures) {
    figure.arrange(room);
    inView.unobserve(element);
    inView.observe(element);
  }
  setTimeout(drawAhead, 100);
}
arrange();
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(arrange, 100);
});
addEventListener("toggle", () => setTimeout(drawAhead, 100), true);

/** Sort by a column: numbers by value, then text, then blanks. Another click reverses it. */
function sortBy(heading) {
  const table = heading.closest("table"),
    direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const keyed = [...table.tBodies[0].rows].map(row => {
    const text = row.cells[heading.cellIndex].textContent,
      number = parseFloat(text.replace("−", "-").replace(/^(-?)inf$/, "$1Infinity"));
    return { row, text, number, rank: !text ? 2 : Number.isNaN(number) ? 1 : 0 };
  });
  keyed.sort(
    (a, b) =>
      a.rank - b.rank ||
      direction * (a.number - b.number || a.text.localeCompare(b.text, "en", { numeric: true })),
  );
  table.tBodies[0].append(...keyed.map(({ row }) => row));
  for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
}

/** Unfold and show a part of the page. In a notebook's frame, the browser would leave the page. */
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let folded = target; (folded = folded?.parentElement.closest("details"));)
    folded.open = true;
  target?.scrollIntoView();
}

document.addEventListener("click", event => {
  const heading = event.target.closest("th"),
    link = event.target.closest("a[href^='#']");
  if (heading) sortBy(heading);
  if (link) reveal(link.hash);
  if (link && window !== window.top) event.preventDefault();
});
reveal(location.hash);

addEventListener("beforeprint", () => {
  if (document.getElementById("sheet")) return;
  const folded = document.querySelectorAll("details:not([open])");
  for (const section of folded) section.open = true;
  for (const figure of figures.values()) if (!figure.drawn) figure.draw();
  addEventListener("afterprint", () => folded.forEach(section => (section.open = false)), {
    once: true,
  });
});
