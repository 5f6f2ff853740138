"use strict";
// The item table. Its rows are made on demand, so that a page of 30,000 items opens at once.
// Text goes into the page only as text nodes, never as markup.

const FIRST_ROWS = 250, MORE_ROWS = 1000, MOST_PRINTED = 2000;
// As in tables.py: a share from 0 to 1 is one byte, and anything above FULL is missing.
const FULL = 254;
// On a phone these give way to the parameters.
const MINOR = ["Type", "Model", "n", "p"];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const frames = [...byId("frames").content.children];
const SVG = frames[0].namespaceURI;
const [head, body] = byId("item-table").children;
const rowCount = data.views[0].columns[0].cells.length;
const alphabet = new Intl.Collator("en", { numeric: true });
const state = { sort: null, descending: false, limit: FIRST_ROWS };
const isNumeric = (column) => "decimals" in column;
const current = () => data.views[byId("view").selectedIndex];

for (const view of data.views) {
  view.curves = atob(view.curves);
  view.dots = atob(view.dots);
  const reasons = Array(rowCount).fill("");
  for (const { reason, rows } of view.concerns) {
    for (const row of rows) reasons[row] += (reasons[row] && "; ") + reason;
  }
  view.reasons = reasons;
  for (const column of view.columns) {
    column.classes = `${isNumeric(column) ? "number" : ""} ${MINOR.includes(column.header) ? "minor" : ""}`;
  }
  if (view.concerns.length) view.columns.push({ header: "Needs a look", cells: reasons, classes: "reason" });
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);

const formats = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const number = (value, decimals = 0) => value === null ? "" : formats[decimals].format(value + 0).replace("-", "−");

function shares(packed, row) {
  const size = packed.length / rowCount;
  return Array.from(packed.slice(row * size, (row + 1) * size), (byte) => byte.charCodeAt(0) / FULL);
}

const place = ([left, top, width, height], x, y) =>
  `${(left + width * x).toFixed(1)} ${(top + height * (1 - y)).toFixed(1)}`;

function line(path, { colour, dashes }, width) {
  const pattern = dashes.map((dash) => dash * width).join(" ") || "none";
  return svg("path", { d: path, fill: "none", stroke: colour, "stroke-width": width, "stroke-dasharray": pattern });
}

function curve(view, row, box, look, width) {
  const heights = shares(view.curves, row);
  const points = heights.map((y, k) => place(box, k / (heights.length - 1), y));
  return line(heights[0] > 1 ? "" : `M${points.join("L")}`, look, width);
}

const spots = (path, width) => svg("path", { d: path, stroke: data.ink, "stroke-width": width, "stroke-linecap": "round" });

function dots(view, row, box, width) {
  const pairs = shares(view.dots, row);
  return spots(pairs.map((x, k) => k % 2 || x > 1 ? "" : `M${place(box, x, pairs[k + 1])}h0`).join(""), width);
}

function cell(column, row) {
  const value = column.cells[row];
  if (!isNumeric(column)) return html("td", { class: column.classes }, value);
  const error = column.errors?.[row] ?? null;
  const beneath = error === null ? [] : [html("small", {}, `±${number(error, column.decimals)}`)];
  return html("td", { class: column.classes }, number(value, column.decimals), ...beneath);
}

function tableRow(view, row) {
  const [names, ...others] = view.columns;
  const box = [2, 3, 92, 34];
  const picture = svg("svg", { class: "thumbnail", viewBox: "0 0 96 40", "aria-hidden": true },
    curve(view, row, box, data.views[0], 1.6), dots(view, row, box, 3));
  return html("tr", { "data-row": row, class: view.reasons[row] ? "flagged" : "" },
    html("td", {}, html("button", { type: "button" }, names.cells[row])),
    html("td", {}, picture),
    ...others.map((column) => cell(column, row)));
}

function header(column) {
  const order = state.sort !== column.header ? "none" : state.descending ? "descending" : "ascending";
  const node = html("th", { class: column.classes, "aria-sort": order },
    html("button", { type: "button" }, column.header));
  node.onclick = () => {
    const position = node.cellIndex;
    Object.assign(state, { sort: column.header, descending: order === "ascending" });
    restart();
    head.rows[0].cells[position].firstChild.focus({ preventScroll: true });
  };
  return node;
}

function matchingRows(view) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const onlyFlagged = byId("flagged").checked;
  const texts = view.columns.filter((column) => !isNumeric(column));
  return [...Array(rowCount).keys()].filter((row) =>
    (!onlyFlagged || view.reasons[row]) && texts.some(({ cells }) => cells[row].toLowerCase().includes(wanted)));
}

function sorted(rows, column) {
  if (!column) return rows;
  const { cells } = column;
  const compare = isNumeric(column) ? (a, b) => a - b : alphabet.compare;
  const empty = (row) => cells[row] === null || cells[row] === "";
  const sign = state.descending ? -1 : 1;
  // Empty cells come last in either order.
  return rows.sort((a, b) => empty(a) - empty(b) || sign * compare(cells[a], cells[b]));
}

function render(limit = state.limit) {
  const view = current();
  const rows = sorted(matchingRows(view), view.columns.find((column) => column.header === state.sort));
  const [names, ...others] = view.columns.map(header);
  head.replaceChildren(html("tr", {}, names, html("th", {}, "Curve"), ...others));
  body.replaceChildren(...rows.slice(0, limit).map((row) => tableRow(view, row)));
  const which = data.views.length > 1 ? `${view.name}: ` : "";
  const part = rows.length < rowCount ? `${number(rows.length)} of ` : "";
  const noun = view.columns.some(({ header }) => header === "Group") ? "versions of items" : "items";
  const cut = rows.length > limit ? `; the first ${number(limit)} are shown` : "";
  byId("count").replaceChildren(`${which}${part}${number(rowCount)} ${noun}${cut}. `,
    html("span", { id: "hint" }, "Click a heading to sort, or an item to see it larger."));
  byId("more").hidden = !cut;
}

function restart() {
  state.limit = FIRST_ROWS;
  render();
  byId("window").scrollTop = 0;
}

function largePicture(view, row) {
  const frame = frames[data.views.indexOf(view)].cloneNode(true);
  const box = frame.dataset.box.split(" ").map(Number);
  const drawn = data.together ? data.views : [view];
  frame.append(...drawn.map((each) => curve(each, row, box, each, 2)), dots(view, row, box, 7));
  const entry = (sample, words) => html("li", {}, svg("svg", { viewBox: "0 0 28 12" }, sample), words);
  const entries = drawn.map((each) => entry(line("M0 6H28", each, 2), data.together ? each.name : "True curve"));
  if (shares(view.dots, row).some((share) => share <= 1)) entries.push(entry(spots("M14 6h0", 7), "Observed"));
  return [frame, html("ul", { class: "legend" }, ...entries)];
}

function estimates(row) {
  const known = data.views.flatMap(({ columns }) => columns).filter((c) => isNumeric(c) && c.cells[row] !== null);
  // RMSD and MD come after every model's parameters.
  const headers = [...new Set(known.map((c) => c.header))].sort((a, b) => a.endsWith("D") - b.endsWith("D"));
  const cells = (view) => headers.map((name) => {
    const column = view.columns.find((each) => each.header === name);
    return column ? cell(column, row) : html("td", {});
  });
  return html("div", { class: "scroll" }, html("table", {},
    html("tr", {}, html("th", {}), ...headers.map((name) => html("th", { class: "number" }, name))),
    ...data.views.map((view) => html("tr", {}, html("td", {}, view.name), ...cells(view)))));
}

function showItem(view, row) {
  const concerns = view.concerns.filter(({ rows }) => rows.includes(row)).map(({ reason, details, advice }) =>
    html("p", { class: "note" }, html("b", { class: "reason" }, reason), row in details ? ` (${details[row]}). ` : ". ", advice));
  const group = view.columns.find((column) => column.header === "Group")?.cells[row];
  byId("detail-name").textContent = view.columns[0].cells[row] + (group ? ` in ${group}` : "");
  byId("detail-body").replaceChildren(...concerns, ...largePicture(view, row), estimates(row));
  byId("detail").showModal();
}

body.onclick = ({ target }) => showItem(current(), Number(target.closest("tr").dataset.row));
byId("summary").onclick = (event) => {
  const { row, reason } = event.target.dataset;
  if (row) {
    event.preventDefault();
    showItem(data.views[data.first], Number(row));
  } else if (reason) {
    byId("view").selectedIndex = data.first;
    byId("filter").value = reason;
    restart();
  }
};
byId("more").onclick = () => render(state.limit += MORE_ROWS);
byId("filter").oninput = byId("flagged").onchange = restart;
byId("view").onchange = () => render();
addEventListener("beforeprint", () => render(Math.max(state.limit, MOST_PRINTED)));
addEventListener("afterprint", () => render());
byId("browser").hidden = false;
render();
