// The item table. Its rows are made on demand, so that a page of 30,000 items opens at once.

const FIRST_ROWS = 250, MORE_ROWS = 1000, MOST_PRINTED = 2000, MOST_NAMED = 4;
// As in tables.py: a share from 0 to 1 is one byte, and anything above FULL is missing.
const FULL = 254;
// On a phone these give way to the parameters.
const MINOR = ["Type", "Model", "n", "p"];

const data = JSON.parse(byId("data").textContent);
const [head, body] = byId("item-table").children;
const rowCount = data.views[0].columns[0].cells.length;
const alphabet = new Intl.Collator("en", { numeric: true });
const state = { sort: null, descending: false, limit: FIRST_ROWS };
const isNumeric = (column) => "decimals" in column;
const current = () => data.views[byId("view").selectedIndex];
const column = (view, name) => view.columns.find(({ header }) => header === name);

function listed(rows) {
  const lists = new Map();
  rows.forEach((row, line) => lists.has(row) ? lists.get(row).push(line) : lists.set(row, [line]));
  return lists;
}

data.views.forEach((view, position) => {
  view.frames = byId("frames").content.children[position].children;
  view.curves = atob(view.curves);
  view.dots = atob(view.dots);
  view.reasons = Array(rowCount).fill("");
  for (const evidence of view.evidence) {
    Object.assign(evidence, { traces: atob(evidence.traces), lines: listed(evidence.rows) });
    for (const each of evidence.columns) each.classes = isNumeric(each) ? "number" : "";
  }
  for (const each of view.columns) {
    each.classes = `${isNumeric(each) ? "number" : ""} ${MINOR.includes(each.header) ? "minor" : ""}`;
  }
  const groups = [
    ...view.concerns.flatMap(({ groups }) => Object.values(groups).flat()),
    ...view.evidence.flatMap(({ searchable, columns }) => searchable ? columns[0].cells : []),
  ];
  view.groups = [...new Set(groups)];
  if (view.concerns.length) view.columns.splice(1, 0, { header: "Needs a look", cells: view.reasons, classes: "reason" });
});

const formats = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const number = (value, decimals = 0) => value === null ? "" : formats[decimals].format(value + 0).replace("-", "−");

function shares(packed, row, count = rowCount) {
  const size = packed.length / count;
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

const spots = (path, width, colour = "currentColor") =>
  svg("path", { d: path, stroke: colour, "stroke-width": width, "stroke-linecap": "round" });
const places = (pairs, box) => pairs.flatMap((x, k) => k % 2 || x > 1 || pairs[k + 1] > 1 ? [] : place(box, x, pairs[k + 1]));
const dots = (points, ...look) => spots(points.map((point) => `M${point}h0`).join(""), ...look);

function cell(column, row) {
  const value = column.cells[row];
  if (!isNumeric(column)) return html("td", { class: column.classes }, value);
  const error = column.errors?.[row] ?? null;
  const beneath = error === null ? [] : [html("small", { class: "se" }, `±${number(error, column.decimals)}`)];
  return html("td", { class: column.classes }, number(value, column.decimals), ...beneath);
}

function tableRow(view, row) {
  const [names, ...others] = view.columns;
  const box = [2, 3, 92, 34];
  const picture = svg("svg", { class: "thumbnail", viewBox: "0 0 96 40", "aria-hidden": true },
    curve(view, row, box, data.looks[0], 1.6), dots(places(shares(view.dots, row), box), 3));
  return html("tr", { "data-row": row, class: view.reasons[row] ? "flagged" : "" },
    html("td", {}, html("a", { href: address(view, row) }, names.cells[row]), html("small", { class: "aside" }, view.reasons[row])),
    html("td", { class: "picture" }, picture),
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

// Where the filter names some groups, what was found only in others is no reason to look.
// This renews the reasons, and gives each row's evidence in words.
function concernsIn(view, named) {
  const said = new Map();
  view.reasons.fill("");
  for (const { reason, rows, groups, details } of view.concerns) {
    for (const row of rows) {
      const all = groups[row] ?? [], counts = (group) => !named.length || named.includes(group), where = [...new Set(all.filter(counts))];
      if (all.length && !where.length) continue;
      const listing = where.length > MOST_NAMED ? `${where.slice(0, MOST_NAMED).join(", ")}, …` : where.join(", ");
      view.reasons[row] += (view.reasons[row] && "; ") + reason + (listing && ` (${listing})`);
      const evidence = (details[row] ?? []).filter((_, k, { length }) => length !== all.length || counts(all[k]));
      said.set(row, [...said.get(row) ?? [], ...where, ...evidence.map((text) => text.replace(/\p{N}/gu, ""))]);
    }
  }
  return said;
}

function matchingRows(view) {
  const text = byId("filter").value.trim().toLowerCase(), said = concernsIn(view, groupsNamed(text, view.groups));
  const rows = [...Array(rowCount).keys()].filter((row) => !byId("flagged").checked || view.reasons[row]);
  if (!text) return rows;
  // One reason by itself gives its items from the worst down, each with its evidence.
  const asked = view.concerns.find(({ reason }) => byId("flagged").checked && reason.toLowerCase() === text);
  if (asked) {
    for (const [row, details] of Object.entries(asked.details)) view.reasons[row] = `${asked.reason} (${details.join("; ")})`;
    return [...asked.rows];
  }
  const [names, ...others] = view.columns.filter((each) => !isNumeric(each));
  const groups = (row) => view.evidence.filter(({ searchable }) => searchable)
    .flatMap(({ lines, columns }) => (lines.get(row) ?? []).map((line) => columns[0].cells[line]));
  const described = (row) => [...others.map(({ cells }) => cells[row]), ...said.get(row) ?? []];
  return search(text, rows, names.cells, [(row) => [names.cells[row]], described, groups]);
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

const chosenRows = (view) => sorted(matchingRows(view), column(view, state.sort));

function wholeTable() {
  const view = current(), row = (cells) => html("tr", {}, ...cells);
  const rows = chosenRows(view).map((k) => row(view.columns.map((each) => cell(each, k))));
  return filled(html("table", {}), {}, [row(view.columns.map(header)), ...rows]);
}

function render(limit = state.limit) {
  const view = current(), rows = chosenRows(view);
  const [names, ...others] = view.columns.map(header);
  head.replaceChildren(html("tr", {}, names, html("th", { class: "picture" }, "Curve"), ...others));
  body.replaceChildren(...rows.slice(0, limit).map((row) => tableRow(view, row)));
  const which = data.views.length > 1 ? `${view.name}: ` : "";
  const part = rows.length < rowCount ? `${number(rows.length)} of ` : "";
  const noun = column(view, "Group") ? "versions of items" : "items";
  const text = byId("filter").value.trim(), flagged = rows.filter((row) => view.reasons[row]).length;
  const filtered = text && ` for “${text}”${view.concerns.length ? `, ${number(flagged)} of them to look at` : ""}`;
  const cut = rows.length > limit ? `; the first ${number(limit)} are shown` : "";
  byId("count").replaceChildren(`${which}${part}${number(rowCount)} ${noun}${filtered}${cut}. `,
    html("span", { id: "hint" }, "Click a heading to sort, or an item to open it."));
  byId("more").hidden = !cut;
  remember();
}

function restart() {
  state.limit = FIRST_ROWS;
  render();
  byId("window").scrollTop = 0;
}

function picture(view, position, draw) {
  const frame = view.frames[position].cloneNode(true);
  frame.append(...draw(frame.dataset.box.split(" ").map(Number)));
  return frame;
}

const sample = (mark) => svg("svg", { class: "sample", viewBox: "0 0 28 12", "aria-hidden": true }, mark);
const panel = (title, ...parts) => html("section", {}, html("h3", {}, title), html("div", { class: "panel" }, ...parts));
const scrolling = (name, headers, ...rows) => html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": name },
  html("table", {}, html("thead", {}, headers), html("tbody", {}, ...rows)));

function curvePanel(view, row) {
  const drawn = data.together ? data.views : [view], seen = shares(view.dots, row);
  const entry = (mark, name) => html("li", {}, sample(mark), name);
  const entries = drawn.map((each) => entry(line("M0 6H28", each, 2), data.together ? each.name : "True curve"));
  // Each model places people a little differently, and so the dots too.
  const whose = drawn.length > 1 ? `, at the ${view.name}’s abilities` : "";
  if (seen.some((share) => share <= 1)) entries.push(entry(spots("M14 6h0", 7), `Observed${whose}`));
  const curves = picture(view, 0, (box) => [...drawn.map((each) => curve(each, row, box, each, 2)), dots(places(seen, box), 7)]);
  return panel("The curve", html("div", {}, curves, html("ul", { class: "legend" }, ...entries)), html("div", {}, estimates(row)));
}

function evidencePanel(view, row, position) {
  const { title, note, columns, rows, marked, traces, onCurve, lines: byRow } = view.evidence[position];
  const lines = byRow.get(row), many = lines.length > data.looks.length;
  if (many) lines.sort((a, b) => marked[b] - marked[a]);
  // Among many lines, only those that stand out have a colour.
  const look = (k) => many && !marked[lines[k]] ? data.plain : data.looks[k % data.looks.length];
  const width = (k) => marked[lines[k]] ? 3 : many ? 0.8 : 1.6;
  const points = (k, box) => places(shares(traces, lines[k], rows.length), box);
  const tableRows = lines.map((each, k) => {
    const [first, ...others] = columns.map((own) => cell(own, each));
    if (points(k, [0, 0, 1, 1]).length) first.prepend(sample(line("M0 6H28", look(k), width(k))));
    return html("tr", { class: marked[each] ? "marked" : "" }, first, ...others);
  });
  const headers = html("tr", {}, ...columns.map(({ header, classes }) => html("th", { class: classes }, header)));
  const table = html("div", {}, scrolling(title, headers, ...tableRows), html("p", { class: "note" }, note));
  if (!traces) return panel(title, table);
  const drawing = picture(view, position + 1, (box) => [
    ...onCurve ? [curve(view, row, box, { colour: `${data.plain.colour}50`, dashes: [] }, 9)] : [],
    ...lines.map((_, k) => [points(k, box), k]).reverse().filter(([own]) => own.length).flatMap(([own, k]) =>
      [line(`M${own.join("L")}`, look(k), width(k)), dots(own, 2 + 2 * width(k), look(k).colour)]),
  ]);
  return panel(title, html("div", {}, drawing), table);
}

function estimates(row) {
  const known = data.views.flatMap(({ columns }) => columns).filter((c) => isNumeric(c) && c.cells[row] !== null);
  // What the views differ in comes first, and RMSD and MD after every model's parameters.
  const rank = (name) => 2 * (new Set(data.views.map((view) => column(view, name)?.cells[row])).size === 1) + name.endsWith("D");
  const headers = [...new Set(known.map((c) => c.header))].sort((a, b) => rank(a) - rank(b));
  const cells = (view) => headers.map((name) => column(view, name) ? cell(column(view, name), row) : html("td", {}));
  if (data.views.length === 1) {
    return scrolling("Estimates", html("tr", {}, html("td", {}), html("th", { class: "number" }, "Estimate")),
      ...cells(data.views[0]).map((own, k) => html("tr", {}, html("td", {}, headers[k]), own)));
  }
  return scrolling("Estimates",
    html("tr", {}, html("td", {}), ...headers.map((name) => html("th", { class: "number" }, name))),
    ...data.views.map((view) => html("tr", {}, html("td", {}, view.name), ...cells(view))));
}

function showItem(view, row) {
  const concerns = view.concerns.filter(({ rows }) => rows.includes(row)).map(({ reason, details, advice }) =>
    html("p", {}, html("b", { class: "reason" }, reason.replace(/^[a-z](?=[a-z])/, (letter) => letter.toUpperCase())),
      row in details ? ` (${details[row].join("; ")}). ` : ". ", advice));
  const panels = view.evidence.flatMap(({ lines }, k) => lines.has(row) ? evidencePanel(view, row, k) : []);
  const group = column(view, "Group")?.cells[row];
  showDetail(view.columns[0].cells[row] + (group ? ` in ${group}` : ""), ...concerns, ...panels, curvePanel(view, row));
}

function showUnknown(name) {
  const view = data.views[data.first], names = view.columns[0].cells;
  const alike = search(name.toLowerCase(), [...names.keys()], names, [(row) => [names[row]]]).slice(0, MOST_NAMED);
  showDetail("No such item",
    html("p", {}, `This report has no item called “${name}”. The link may be for another report, or the item may have been set aside.`),
    ...alike.map((row) => html("p", {}, "Did you mean ", html("a", { href: address(view, row) }, names[row]), "?")));
}

function showDetail(title, ...parts) {
  byId("detail-name").textContent = title;
  byId("detail-body").replaceChildren(...parts);
  addTools(byId("detail-body"));
  if (!byId("detail").open) byId("detail").showModal();
  byId("close").focus();
  byId("detail").scrollTop = 0;
}

// An open item is part of the address, so it can be passed on, and Back closes it.
function address(view, row) {
  const parts = { item: view.columns[0].cells[row], group: column(view, "Group")?.cells[row], view: view !== data.views[data.first] && view.name };
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}

const askedFor = () => new URLSearchParams(location.hash.slice(1));

function addressed() {
  const asked = askedFor();
  const view = data.views.find(({ name }) => name === asked.get("view")) ?? data.views[data.first];
  const versions = [...view.columns[0].cells.keys()].filter((row) => view.columns[0].cells[row] === asked.get("item"));
  const row = versions.find((each) => column(view, "Group")?.cells[each] === (asked.get("group") ?? "")) ?? versions[0];
  return row === undefined ? null : [view, row];
}

function follow() {
  const item = addressed();
  if (item) showItem(...item);
  else if (askedFor().has("item")) showUnknown(askedFor().get("item"));
  else byId("detail").close();
}

// Browsers restore a form's fields without a word, so the page restores its own.
function remember() {
  const fields = { view: byId("view").selectedIndex, filter: byId("filter").value, flagged: byId("flagged").checked };
  history.replaceState({ state, fields }, "");
}

function restore({ state: earlier, fields }) {
  Object.assign(state, earlier);
  byId("view").selectedIndex = fields.view;
  byId("filter").value = fields.filter;
  byId("flagged").checked = fields.flagged;
}

let cameFromPage = false;
// A link within the page starts an entry without a state, and "hashchange" may come too late for it.
addEventListener("popstate", remember);
addEventListener("hashchange", () => {
  cameFromPage = !byId("detail").open;
  follow();
});
byId("detail").onclose = () => {
  if (byId("detail").open || !askedFor().has("item")) return;
  if (cameFromPage) history.back();
  else history.replaceState(history.state, "", location.href.split("#")[0]);
};
body.onclick = ({ target }) => target.closest("a") || target.closest("tr").querySelector("a").click();
byId("summary").onclick = ({ target }) => {
  if (!target.dataset.reason) return;
  restore({ state: { sort: null }, fields: { view: data.first, filter: target.dataset.reason, flagged: true } });
  restart();
};
byId("more").onclick = () => {
  const shown = body.rows.length;
  render(state.limit += MORE_ROWS);
  body.rows[shown].querySelector("a").focus();
};
byId("print").onclick = () => print();
wholeTables.set(byId("item-table"), wholeTable);
byId("filter").oninput = byId("flagged").onchange = restart;
byId("view").onchange = () => render();
addEventListener("beforepaper", () => byId("detail").open || render(Math.max(state.limit, MOST_PRINTED)));
addEventListener("afterprint", () => byId("detail").open || render());
byId("browser").hidden = false;
if (history.state) restore(history.state);
else if (addressed()) byId("view").selectedIndex = data.views.indexOf(addressed()[0]);
render();
follow();
