"use strict";

const PAGE_ROWS = 100;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const byId = (id) => document.getElementById(id);

// element makes a node whose children are nodes or plain text. Nothing is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function readData() {
  const data = JSON.parse(byId("data").textContent);
  if (typeof data !== "string") return data;
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const isNumeric = (column) => column.kind !== "text" && column.kind !== "command";

// Sizes are spelled as on the terminal, where a tie rounds to even. toFixed rounds it up.
const hundredths = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2, useGrouping: false, roundingMode: "halfEven" });

// A cell is null where its value is unknown, and empty where the column does not apply.
function spell(column, value, exact) {
  if (value === null) return "unknown";
  if (value === "") return "";
  if (column.kind === "ms") return value.toFixed(3) + " ms";
  if (column.kind === "number" && !Number.isInteger(value)) return value.toPrecision(4);
  if (column.kind !== "bytes") return String(value);
  let power = 0;
  while (power < UNITS.length - 1 && Math.abs(value) / 1024 ** power >= 1023.995) power++;
  if (power === 0) return value + " B";
  return hundredths.format(value / 1024 ** power) + " " + UNITS[power] + (exact ? ` (${value} bytes)` : "");
}

function describe(data, row, exact) {
  const list = element("dl");
  data.columns.forEach((column, i) => {
    if (column.kind === "command" || row[i] === "") return;
    list.append(element("dt", {}, column.name), element("dd", {}, spell(column, row[i], exact)));
  });
  return list;
}

function openDetails(data, row) {
  const parts = [describe(data, row, true)];
  data.columns.forEach((column, i) => {
    if (column.kind !== "command" || !row[i]) return;
    const line = element("pre", {}, row[i]);
    const copy = element("button", { type: "button" }, "Copy");
    copy.onclick = async () => {
      getSelection().selectAllChildren(line);
      try {
        await navigator.clipboard.writeText(row[i]);
        copy.textContent = "Copied";
      } catch {
        copy.textContent = "Selected: press Ctrl+C";
      }
    };
    parts.push(element("h3", {}, column.name), line, copy);
  });
  byId("tip").hidden = true;
  byId("details").firstChild.replaceChildren(...parts);
  byId("details").showModal();
}

// nearest returns the offsets of the spots that tie for the closest to a point. A spot is x, y, width, height, row.
function nearest(spots, x, y) {
  let found = [];
  let least = 14;
  for (let i = 0; i < spots.length; i += 5) {
    const dx = Math.max(spots[i] - x, 0, x - spots[i] - spots[i + 2]);
    const dy = Math.max(spots[i + 1] - y, 0, y - spots[i + 1] - spots[i + 3]);
    const distance = Math.hypot(dx, dy);
    if (distance < least) [found, least] = [[i], distance];
    else if (distance === least && spots[i + 2] === 0) found.push(i);
  }
  return found;
}

function watchChart(data, svg, spots) {
  const tip = byId("tip");
  const ring = document.createElementNS(svg.namespaceURI, "rect");
  ring.classList.add("ring");
  const under = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return nearest(spots, point.x, point.y).filter((i) => data.rows?.[spots[i + 4]]);
  };
  const leave = () => {
    tip.hidden = true;
    ring.remove();
    svg.classList.remove("pointing");
  };
  svg.addEventListener("mouseleave", leave);
  addEventListener("scroll", leave, { passive: true });
  svg.addEventListener("mousemove", (event) => {
    const found = under(event);
    if (found.length === 0) return leave();
    const [x, y, width, height, id] = spots.slice(found[0], found[0] + 5);
    const pad = width === 0 ? 7 : 0;
    const box = { x: x - pad, y: y - pad, width: width + 2 * pad, height: height + 2 * pad, rx: pad };
    for (const [name, value] of Object.entries(box)) ring.setAttribute(name, value);
    svg.append(ring);
    svg.classList.add("pointing");
    const row = data.rows[id];
    tip.replaceChildren(describe(data, row, false));
    for (const other of found.slice(1, 6).map((i) => data.rows[spots[i + 4]])) {
      const differs = data.columns.flatMap((column, i) => (column.detail || other[i] === row[i] ? [] : `${column.name} ${spell(column, other[i])}`));
      if (differs.length > 0) tip.append(element("p", { className: "hint" }, "Also here: " + differs.join(", ")));
    }
    tip.hidden = false;
    const beside = (at, size, room) => Math.max(0, at + 16 + size <= room ? at + 16 : at - 16 - size);
    const { clientWidth, clientHeight } = document.documentElement;
    tip.style.translate = `${beside(event.clientX, tip.offsetWidth, clientWidth)}px ${beside(event.clientY, tip.offsetHeight, clientHeight)}px`;
  });
  svg.addEventListener("click", (event) => {
    const [first] = under(event);
    if (first !== undefined) openDetails(data, data.rows[spots[first + 4]]);
  });
}

// amount reads "10gib", "1.5g", "2gb" or "3ms" as a number of bytes or milliseconds.
function amount(text) {
  const [, number, prefix, suffix] = text.match(/^(\d*\.?\d+)(?:ms|b|([kmgtp])(ib|i|b)?)?$/) ?? [];
  return Number(number) * (prefix ? (suffix === "b" ? 1000 : 1024) ** ("kmgtp".indexOf(prefix) + 1) : 1);
}

const collator = new Intl.Collator("en", { numeric: true });

// condition turns one word of the filter into a test of a row and its index.
function condition(data, word, textOf) {
  const [, name, operator, wanted] = word.match(/^([\w.]+)(!=|<=|>=|=|<|>)(.+)$/) ?? [];
  const i = data.columns.findIndex((column) => column.name.toLowerCase().replaceAll(" ", "_") === name);
  if (i < 0) return (row, index) => textOf(index).includes(word);
  const number = amount(wanted);
  const order = isNumeric(data.columns[i])
    ? (value) => (value === null ? (wanted === "unknown" ? 0 : NaN) : value === "" ? NaN : value - number)
    : (value) => {
        const text = spell(data.columns[i], value).toLowerCase();
        return (text + ".").startsWith(wanted + ".") ? 0 : collator.compare(text, wanted); // A version stands for its patches.
      };
  const holds = { "=": (d) => d === 0, "!=": (d) => d !== 0, "<": (d) => d < 0, ">": (d) => d > 0, "<=": (d) => d <= 0, ">=": (d) => d >= 0 }[operator];
  return (row) => holds(order(row[i]));
}

function buildTable(data) {
  const shown = data.columns.flatMap((column, i) => (column.detail || column.kind === "command" ? [] : i));
  const align = (i) => ({ className: isNumeric(data.columns[i]) ? "right" : "" });
  const texts = [];
  const textOf = (index) =>
    (texts[index] ??= data.columns.map((column, i) => (column.kind === "command" ? "" : spell(column, data.rows[index][i]))).join("\n").toLowerCase());
  const order = data.rows.map((_, index) => index);
  let kept = order;
  let first = 0;

  const render = () => {
    const page = kept.slice(first, first + PAGE_ROWS);
    const lines = page.map((index) => {
      const row = data.rows[index];
      const line = element("tr", { tabIndex: 0 }, ...shown.map((i) => element("td", align(i), spell(data.columns[i], row[i]))));
      line.onclick = () => openDetails(data, row);
      line.onkeydown = (event) => {
        if (event.key !== "Enter") return;
        event.preventDefault();
        openDetails(data, row);
      };
      return line;
    });
    document.querySelector("tbody").replaceChildren(...lines);
    document.querySelector(".scroll").scrollTop = 0;
    const n = (value) => value.toLocaleString("en");
    byId("count").textContent = kept.length === 0 ? "No row matches" : `${n(first + 1)}–${n(first + page.length)} of ${n(kept.length)}`;
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + PAGE_ROWS >= kept.length;
  };
  const filter = () => {
    const query = byId("filter").value.toLowerCase().replace(/\s*(!=|<=|>=|=|<|>)\s*/g, "$1").replace(/([<>=][\d.]+) +([kmgtp]i?b|ms)\b/g, "$1$2");
    const tests = query.split(/\s+/).filter(Boolean).map((word) => condition(data, word, textOf));
    kept = order.filter((index) => tests.every((test) => test(data.rows[index], index)));
    first = 0;
    render();
  };
  const sort = (heading, i) => {
    const numeric = isNumeric(data.columns[i]);
    const before = heading.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : numeric) ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = numeric ? (a, b) => a - b : collator.compare;
    order.sort((x, y) => {
      const [a, b] = [data.rows[x][i], data.rows[y][i]];
      return a === b ? 0 : (a === null) - (b === null) || sign * compare(a, b); // What is unknown goes last.
    });
    filter();
  };

  const headings = shown.map((i) => {
    const heading = element("th", { scope: "col", ...align(i) }, element("button", { type: "button" }, data.columns[i].name));
    heading.onclick = () => sort(heading, i);
    return heading;
  });
  document.querySelector("thead").append(element("tr", {}, ...headings));
  byId("filter").oninput = filter;
  for (const [id, step] of [["previous", -PAGE_ROWS], ["next", PAGE_ROWS]]) {
    byId(id).onclick = () => {
      first += step;
      render();
    };
  }
  filter();
}

readData().then((data) => {
  document.querySelectorAll("figure svg").forEach((svg, i) => watchChart(data, svg, data.spots[i]));
  if (byId("records")) buildTable(data);
  document.body.classList.add("ready");
});
