// Taking things elsewhere: a chart as a file, a table to the clipboard, and wide tables to paper.

const INK = "#22282f", FONT = "Arial, 'Liberation Sans', sans-serif", MARGIN = 12, LINE = 18;
// 300 dots to the inch at a width of 14 cm.
const PNG_SCALE = 4;
// The style sheet does not travel with a chart, and word processors read only attributes.
const CHART_LOOKS = {
  ".tick": { fill: "#5a646e" },
  ".label": { "font-size": 11, style: "white-space: pre" },
  ".grid": { stroke: "#e9ecef" },
  ".axis": { stroke: "#8a939c" },
  "[stroke=currentColor]": { stroke: INK },
  "[fill=currentColor]": { fill: INK },
};
// A4 inside its margins, in pixels. Letter is wider.
const PAPER = 684;

// A table that shows only some of its rows gives all of them here.
const wholeTables = new WeakMap();
const titleOf = (node) => [node.closest("dialog")?.querySelector("h2").textContent, node.getAttribute("aria-label")].filter(Boolean).join(": ");

const ruler = html("canvas", {}).getContext("2d");
function textWidth(text, font = "12px") {
  ruler.font = `${font} ${FONT}`;
  return ruler.measureText(text).width;
}

// With its title and legend, on white, whatever the page's theme.
function standalone(chart) {
  const { width, height } = chart.viewBox.baseVal, title = titleOf(chart);
  const boxes = [...chart.querySelectorAll("text:not([transform])")].map((text) => text.getBBox());
  const left = MARGIN - Math.min(0, ...boxes.map(({ x }) => x)), top = MARGIN + 1.5 * LINE;
  let right = Math.max(left + Math.max(width, ...boxes.map((box) => box.x + box.width)), MARGIN + textWidth(title, "bold 14px"));
  let x = Infinity, y = top + height;
  const legend = [...chart.closest("figure, .panel").querySelectorAll("svg.sample")].map((sample) => {
    const name = sample.parentNode.textContent, length = 34 + textWidth(name);
    if (x + length > right) [x, y] = [MARGIN, y + LINE];
    const entry = svg("g", { transform: `translate(${x} ${y - 10})` }, ...sample.cloneNode(true).children, svg("text", { x: 34, y: 10 }, name));
    right = Math.max(right, x + length);
    x += length + 16;
    return entry;
  });
  const size = { width: Math.ceil(right + MARGIN), height: Math.ceil(y + MARGIN) };
  const whole = svg("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": FONT, "font-size": 12, fill: INK },
    svg("rect", { ...size, fill: "#fff" }),
    svg("text", { x: MARGIN, y: MARGIN + 12, "font-size": 14, "font-weight": "bold" }, title),
    svg("g", { transform: `translate(${left} ${top})` }, ...chart.cloneNode(true).children),
    ...legend);
  for (const [selector, look] of Object.entries(CHART_LOOKS)) whole.querySelectorAll(selector).forEach((node) => filled(node, look));
  return new Blob([new XMLSerializer().serializeToString(whole)], { type: "image/svg+xml" });
}

async function rasterised(drawing) {
  const image = html("img", { src: URL.createObjectURL(drawing) });
  await image.decode();
  const canvas = html("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((done) => canvas.toBlob(done));
}

async function save(chart, format) {
  const file = format === "png" ? await rasterised(standalone(chart)) : standalone(chart);
  const name = titleOf(chart).replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80);
  html("a", { href: URL.createObjectURL(file), download: `${name}.${format}` }).click();
}

// A spreadsheet reads "(2.6)" as negative, "−1" as text and "=A1" as a formula. So errors and marks
// get columns of their own, numbers are plain, and text that could be run starts with an apostrophe.
function grid(table) {
  const [head, ...rows] = [...table.rows].map(({ cells }) => [...cells].filter((cell) => !cell.matches(".picture")));
  const plain = (text) => text.replace(/[±(),]/g, "").replaceAll("−", "-").trim();
  const words = (text) => text.replace(/\s+/g, " ").trim().replace(/^[=+\-@"](?![\d.]+$)/, "'$&");
  const main = (cell) => [...cell.childNodes].filter((node) => !node.matches?.(".se, .mark, .aside")).map((node) => node.textContent).join("");
  const columns = head.flatMap((header, k) => {
    const cells = rows.map((row) => row[k]), isText = !header.matches(".number"), name = words(header.textContent);
    const part = (selector) => cells.map((cell) => plain(cell.querySelector(selector)?.textContent ?? ""));
    const beside = [{ texts: [`${name} SE`, ...part(".se")] }, { texts: [`${name} mark`, ...part(".mark")] }];
    return [
      { isText, texts: [name, ...cells.map((cell) => (isText ? words : plain)(main(cell)))] },
      ...beside.filter(({ texts }) => texts.slice(1).some(Boolean)),
    ];
  });
  return [head, ...rows].map((_, row) => columns.map(({ isText, texts }) => ({ isText, text: texts[row] })));
}

function copy(table) {
  const rows = grid(wholeTables.get(table)?.() ?? table);
  // Excel would turn an item called 3-1 into a date.
  const cell = ({ isText, text }, row) => html(row ? "td" : "th", isText ? { style: "mso-number-format:'\\@'", align: "left" } : { align: "right" }, text);
  const marked = filled(html("table", {}), {}, rows.map((cells, row) => html("tr", {}, ...cells.map((each) => cell(each, row)))));
  // Unlike navigator.clipboard, this works on a page that is served without HTTPS.
  document.oncopy = (event) => {
    event.clipboardData.setData("text/plain", rows.map((cells) => cells.map(({ text }) => text).join("\t")).join("\n"));
    event.clipboardData.setData("text/html", marked.outerHTML);
    event.preventDefault();
  };
  getSelection().selectAllChildren(table);
  const done = document.execCommand("copy");
  document.oncopy = null;
  if (done) getSelection().removeAllRanges();
  return done ? `Copied ${(rows.length - 1).toLocaleString("en")} row${rows.length === 2 ? "" : "s"}.` : "The browser refused. Copy the selection with the keyboard.";
}

function addTools(root) {
  const button = (words, subject, onclick) =>
    Object.assign(html("button", { type: "button", "aria-label": `${words}: ${titleOf(subject)}` }, words), { onclick });
  for (const chart of root.querySelectorAll(".chart")) {
    const buttons = ["svg", "png"].map((format) => button(`Save ${format.toUpperCase()}`, chart, () => save(chart, format)));
    chart.parentNode.append(html("div", { class: "tools" }, ...buttons));
  }
  for (const holder of root.querySelectorAll(".scroll")) {
    const status = html("span", { role: "status" });
    holder.after(html("div", { class: "tools" }, button("Copy table", holder, () => status.textContent = copy(holder.querySelector("table"))), status));
  }
}

// A table that is wider than the paper continues below, with its row labels repeated.
function layOutForPaper(holder) {
  const whole = holder.querySelector("table").cloneNode(true), sheet = html("div", { class: "paper" }, whole);
  whole.removeAttribute("id");
  holder.before(sheet);
  const headers = [...whole.rows[0]?.cells ?? []], widths = headers.map((cell) => cell.getBoundingClientRect().width);
  const labels = [...headers.keys()].filter((k) => !k || headers[k].matches(".key")), panels = [[...labels]];
  for (const k of [...headers.keys()].slice(labels.length)) {
    if ([...panels.at(-1), k].reduce((sum, each) => sum + widths[each], 0) > PAPER) panels.push([...labels]);
    panels.at(-1).push(k);
  }
  sheet.replaceChildren(...panels.flatMap((kept, position) => {
    const panel = whole.cloneNode(true);
    for (const row of panel.rows) row.replaceChildren(...kept.map((k) => row.cells[k]));
    return position ? [html("h3", {}, `${titleOf(holder)}, continued`), panel] : [panel];
  }));
}

const clearPaper = () => document.querySelectorAll(".paper").forEach((sheet) => sheet.remove());
addEventListener("afterprint", clearPaper);
addEventListener("beforeprint", () => {
  clearPaper();
  dispatchEvent(new Event("beforepaper"));
  (document.querySelector("dialog[open]") ?? document.querySelector("main")).querySelectorAll(".scroll").forEach(layOutForPaper);
});
addTools(document);
