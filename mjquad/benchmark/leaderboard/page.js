"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#8C564B", "#777777"];
const DASHES = ["none", "7 3", "10 3 2 3"];
const WIDTH = 560, HEIGHT = 320, LEFT = 58, RIGHT = 14, TOP = 26, BOTTOM = 40;

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (a.dataset.value === undefined) return sign * a.textContent.localeCompare(b.textContent);
    // A missing number goes last, whichever the direction.
    if (!a.dataset.value || !b.dataset.value) return !a.dataset.value - !b.dataset.value;
    return sign * (a.dataset.value - b.dataset.value);
  };
  body.append(...[...body.rows].sort(order));
}

function add(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function extent(values) {
  const low = Math.min(...values), high = Math.max(...values);
  const margin = Math.max(0.04 * (high - low), 0.001);
  return values.length ? [low - margin, high + margin] : [0, 1];
}

function ticks([low, high]) {
  const rough = (high - low) / 7, unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(10));
}

function chart(title, caption, lines, toScale) {
  const svg = add(document.getElementById("charts"), "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
  const width = WIDTH - LEFT - RIGHT, height = HEIGHT - TOP - BOTTOM;
  let xs = extent(lines.flatMap((line) => line.x)), ys = extent(lines.flatMap((line) => line.y));
  if (toScale) {
    const perPixel = Math.max((xs[1] - xs[0]) / width, (ys[1] - ys[0]) / height);
    const widen = ([low, high], pixels) => [-1, 1].map((side) => (low + high + side * perPixel * pixels) / 2);
    [xs, ys] = [widen(xs, width), widen(ys, height)];
  }
  const across = (x) => LEFT + (width * (x - xs[0])) / (xs[1] - xs[0]);
  const down = (y) => TOP + (height * (ys[1] - y)) / (ys[1] - ys[0]);
  add(svg, "text", { x: LEFT, y: 15, "font-weight": 600 }, title);
  add(svg, "text", { x: LEFT + width / 2, y: HEIGHT - 4, "text-anchor": "middle" }, caption);
  for (const x of ticks(xs)) {
    add(svg, "path", { d: `M${across(x)} ${TOP}v${height}`, stroke: "#e2e6eb" });
    add(svg, "text", { x: across(x), y: TOP + height + 16, "text-anchor": "middle" }, x);
  }
  for (const y of ticks(ys)) {
    add(svg, "path", { d: `M${LEFT} ${down(y)}h${width}`, stroke: "#e2e6eb" });
    add(svg, "text", { x: LEFT - 6, y: down(y) + 4, "text-anchor": "end" }, y);
  }
  for (const { name, x, y, colour, dash, crashed } of lines) {
    const points = y.map((value, i) => `${across(x[i]).toFixed(1)},${down(value).toFixed(1)}`);
    const stroke = { fill: "none", stroke: colour, "stroke-width": 1.6, "stroke-linejoin": "round" };
    add(add(svg, "polyline", { points: points.join(" "), "stroke-dasharray": dash, ...stroke }), "title", {}, name);
    if (crashed) add(svg, "path", { d: `M${points.at(-1)}m-5 -5l10 10m0 -10l-10 10`, ...stroke });
  }
}

const labelOf = (flight) => (flight.ending ? `${flight.controller} (${flight.ending})` : flight.controller);

function draw(task, chosen) {
  document.getElementById("charts").replaceChildren(...chosen.filter((flight) => !flight.x).map((flight) => {
    const note = document.createElement("p");
    note.textContent = `× No path for ${labelOf(flight)}`;
    note.style.color = flight.colour;
    return note;
  }));
  const reference = { ...task.reference, controller: "reference", colour: "#000", dash: "2 3" };
  const lines = (x, y) => [...chosen, reference].filter((flight) => flight[y]).map((flight) => ({
    ...flight, name: flight.controller, x: flight[x] ?? task.time, y: flight[y], crashed: Boolean(flight.ending),
  }));
  chart(task.above, "x (m)", lines("x", "y"), true);
  for (const [series, title] of Object.entries(task.titles)) chart(title, "Time (s)", lines("time", series), false);
}

function showFlights(index) {
  const task = data.tasks[index], choices = document.getElementById("choices");
  // Those that are shown at first get the colours that differ most.
  const place = (flight) => (task.shown.includes(flight.controller) ? task.shown.indexOf(flight.controller) : Infinity);
  const flights = [...task.flights].sort((a, b) => place(a) - place(b) || 0).map((flight, i) => ({
    ...flight, colour: COLOURS[i % COLOURS.length], dash: DASHES[Math.floor(i / COLOURS.length) % DASHES.length],
  }));
  const redraw = () => draw(task, flights.filter((_, i) => choices.children[i].control.checked));
  choices.replaceChildren(...flights.map((flight) => {
    const label = document.createElement("label"), box = document.createElement("input");
    Object.assign(box, { type: "checkbox", autocomplete: "off", checked: task.shown.includes(flight.controller), onchange: redraw });
    Object.assign(label.style, { borderColor: flight.colour, borderBottomStyle: flight.dash === "none" ? "solid" : "dashed" });
    label.append(box, labelOf(flight));
    return label;
  }));
  redraw();
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
for (const cell of document.querySelectorAll("section:not(.own) td:not(.number)")) {
  if (data.yours.includes(cell.textContent)) cell.parentNode.classList.add("yours");
}
// A browser restores a menu without saying so. So that is turned off in the HTML, and the history keeps the choice.
for (const select of document.querySelectorAll("select")) {
  const show = () => {
    document.querySelectorAll(`section.${select.id}`).forEach((section, i) => (section.hidden = i !== select.selectedIndex));
    if (select.id === "task") showFlights(select.selectedIndex);
  };
  select.onchange = () => {
    history.replaceState({ ...history.state, [select.id]: select.value }, "");
    show();
  };
  select.selectedIndex = Math.max(0, [...select.options].findIndex((option) => option.value === history.state?.[select.id]));
  show();
}
