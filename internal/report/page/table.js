// Tables, and the details of a row. A row is its index.

const PAGE_ROWS = 100;
const SHORT_ROWS = 20; // so few are shown whole, with no scrolling of their own
const PRINTED_ROWS = 2000;
const PRINTED_LETTERS = 140; // across A4 or Letter
const byId = (id) => document.getElementById(id);
const collator = new Intl.Collator("en", { numeric: true });
const withCommas = (n) => n.toLocaleString("en");

// element makes a node whose children are nodes or plain text. Nothing is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// placeOf and textOf serve both columns and fields.
const placeOf = (column, row) => column.at?.[row] ?? 0;
const textOf = (column, row) => column.distinct[placeOf(column, row)];
const isNumeric = (column) => column.kind === "number" || column.kind === "bytes";
const shownColumns = (table) => table.columns.filter((column) => !column.detail && column.kind !== "command");

// breakable lets a long name, such as a layer's, wrap after its dots.
const breakable = (text) => text.split(/(?<=\.)(?=[a-z])/i).flatMap((part) => [part, element("wbr")]).slice(0, -1);

function describe(table, row, exact) {
  const list = element("dl");
  for (const column of table.columns) {
    let text = textOf(column, row);
    if (column.kind === "command" || text === "") continue;
    if (exact && column.kind === "bytes" && column.numbers[row] >= 1024) text += ` (${column.numbers[row]} bytes)`;
    list.append(element("dt", {}, column.name), element("dd", {}, text));
  }
  return list;
}

// tellApart names each of some rows by the first few columns in which they differ.
function tellApart(table, rows) {
  const differs = (column) => rows.some((row) => textOf(column, row) !== textOf(column, rows[0]));
  const columns = shownColumns(table).filter(differs).slice(0, 3);
  return rows.map((row) => columns.map((column) => `${column.name} ${textOf(column, row)}`).join(", "));
}

function addCopyButton(block) {
  const code = block.querySelector("pre");
  const button = element("button", { type: "button" }, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: press Ctrl+C";
    }
  };
  block.append(button);
  return block;
}

// openDetails shows the first of some rows, with a button for each if there are several.
function openDetails(table, rows) {
  const dialog = byId("details");
  const buttons = tellApart(table, rows).map((name) => element("button", { type: "button" }, name));
  const show = (chosen) => {
    const parts = [describe(table, rows[chosen], true)];
    for (const column of table.columns) {
      const line = textOf(column, rows[chosen]);
      if (column.kind !== "command" || line === "") continue;
      const block = element("div", { className: "code" }, element("pre", {}, line));
      parts.push(element("h3", {}, column.name), addCopyButton(block));
    }
    dialog.lastChild.replaceChildren(...parts);
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
  };
  buttons.forEach((button, i) => (button.onclick = () => show(i)));
  dialog.querySelector("nav").replaceChildren(...(rows.length > 1 ? buttons : []));
  show(0);
  byId("tip").hidden = true;
  dialog.showModal();
}

// applyFilter returns the rows that pass, or none and why. It throws a FilterError for what it does not understand.
function applyFilter(table, rows, text) {
  for (const clause of parseFilter(table.fields ?? [], text)) {
    const passes = clause.field.distinct.map(clause.passes);
    const kept = rows.filter((row) => passes[placeOf(clause.field, row)]);
    if (kept.length === 0) {
      const values = [...new Set(rows.map((row) => textOf(clause.field, row) || "unknown"))];
      const choices = values.length <= 12 ? `; ${clause.field.name} is ${values.join(", ")}` : "";
      return { kept, why: `No row is left with ${clause.text}${choices}` };
    }
    rows = kept;
  }
  return { kept: rows };
}

class TableView {
  constructor(table) {
    this.table = table;
    this.columns = shownColumns(table);
    this.alarms = new Set(table.alarms);
    this.order = Array.from({ length: table.length }, (_, row) => row);
    this.part = (selector) => byId(table.id).querySelector(selector);
    this.input = this.part("input");

    this.part("thead").append(element("tr", {}, ...this.columns.map((column) => this.heading(column))));
    this.part(".previous").onclick = () => this.turnTo(this.first - PAGE_ROWS);
    this.part(".next").onclick = () => this.turnTo(this.first + PAGE_ROWS);
    if (this.input) {
      // The browser's own restoring of a form tells no one, so the filter is kept with the page's place in history.
      this.input.value = history.state?.[table.id] ?? "";
      this.input.oninput = () => this.filter();
      this.input.onchange = () => history.replaceState({ ...history.state, [table.id]: this.input.value }, "");
    }
    addEventListener("beforeprint", () => this.renderForPrint());
    addEventListener("afterprint", () => this.render());
    this.part(".scroll").classList.toggle("long", table.length > SHORT_ROWS);
    this.filter();
    const firstAlarm = table.alarms?.[0];
    if (firstAlarm) this.reveal(firstAlarm);
  }

  heading(column) {
    const heading = element("th", { scope: "col", className: column.kind });
    heading.append(element("button", { type: "button" }, column.name));
    heading.onclick = () => this.sort(heading, column);
    return heading;
  }

  // reveal turns to a row of the unsorted table, and scrolls the table, but not the page, to it.
  reveal(row) {
    if (this.kept.length < this.table.length) return;
    this.turnTo(row - (row % PAGE_ROWS));
    const box = this.part(".scroll");
    const line = this.part("tbody").children[row % PAGE_ROWS];
    box.scrollTop = line.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
  }

  filter() {
    let error = "";
    try {
      ({ kept: this.kept, why: this.why } = applyFilter(this.table, this.order, this.input?.value ?? ""));
    } catch (caught) {
      if (!(caught instanceof FilterError)) throw caught;
      [error, this.kept, this.why] = [caught.message, this.order, undefined];
    }
    this.part(".error").textContent = error && `Not filtered. ${error}.`;
    this.input?.setAttribute("aria-invalid", error !== "");
    this.first = 0;
    this.render();
  }

  sort(heading, column) {
    const before = heading.getAttribute("aria-sort");
    const largestFirst = isNumeric(column);
    const direction = (before ? before === "ascending" : largestFirst) ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    this.order.sort((x, y) => {
      if (!column.numbers) return direction * collator.compare(textOf(column, x), textOf(column, y));
      const [a, b] = [column.numbers[x], column.numbers[y]];
      return (a === null) - (b === null) || direction * (a - b); // What is unknown goes last.
    });
    this.filter();
  }

  turnTo(first) {
    if (first < 0 || first >= this.kept.length) return;
    this.first = first;
    this.render();
  }

  render() {
    const rows = this.kept.slice(this.first, this.first + PAGE_ROWS);
    this.fill(rows);
    this.part(".scroll").scrollTop = 0;
    const range = `${withCommas(this.first + 1)}–${withCommas(this.first + rows.length)}`;
    this.part(".count").textContent = this.why ?? `${range} of ${withCommas(this.kept.length)}`;
    // A button that is really disabled would drop the focus.
    this.part(".previous").setAttribute("aria-disabled", this.first === 0);
    this.part(".next").setAttribute("aria-disabled", this.first + PAGE_ROWS >= this.kept.length);
    this.part(".previous").hidden = this.part(".next").hidden = this.table.length <= PAGE_ROWS;
    this.part(".controls").hidden = !this.input && this.table.length <= PAGE_ROWS;
  }

  renderForPrint() {
    const rows = this.kept.slice(0, PRINTED_ROWS);
    const notes = [];
    const [all, kept] = [this.table.length, this.kept.length];
    if (kept < all) notes.push(`The filter ${this.input.value} keeps ${withCommas(kept)} of ${withCommas(all)} rows.`);
    if (rows.length < kept) {
      notes.push(`The first ${withCommas(rows.length)} rows are printed, and ${withCommas(kept - rows.length)} left out.`);
    }
    this.part(".printed").textContent = notes.join(" ");
    this.fill(rows);
    // Words are broken only if the table would not fit on paper with them whole.
    const widestWord = (column) => {
      const wordsOf = (text) => (isNumeric(column) ? [text] : text.split(" "));
      const words = [...column.name.split(" "), ...rows.flatMap((row) => wordsOf(textOf(column, row)))];
      return words.reduce((most, word) => Math.max(most, word.length), 0);
    };
    const letters = this.columns.reduce((sum, column) => sum + widestWord(column) + 2, 0);
    this.part("table").classList.toggle("crowded", letters > PRINTED_LETTERS);
  }

  // fill shows some rows. Neighbours that tell of one thing have one cell for each shared column.
  fill(rows) {
    const group = (row) => textOf(this.columns[0], row);
    const hasGroups = this.columns.some((column) => column.shared);
    let sharedCells = [];
    const lines = rows.map((row, i) => {
      const continues = hasGroups && i > 0 && group(rows[i - 1]) === group(row);
      const line = this.line(row, continues);
      if (continues) sharedCells.forEach((cell) => cell.rowSpan++);
      else sharedCells = [...line.children].filter((_, at) => this.columns[at].shared);
      return line;
    });
    if (lines.length > 0) lines[0].tabIndex = 0;
    this.part("tbody").replaceChildren(...lines);
  }

  line(row, continues) {
    const cells = this.columns.filter((column) => !(continues && column.shared)).map((column) => {
      const text = textOf(column, row);
      const cell = element("td", { className: column.kind }, ...(column.kind === "prose" ? breakable(text) : [text]));
      cell.dataset.name = column.name;
      return cell;
    });
    const line = element("tr", { tabIndex: -1 }, ...cells);
    line.classList.toggle("alarm", this.alarms.has(row));
    line.classList.toggle("continues", continues);
    line.onclick = () => openDetails(this.table, [row]);
    line.onkeydown = (event) => this.press(event, line, row);
    return line;
  }

  // press opens a row, or moves to another. The rows are together one stop for Tab.
  press(event, line, row) {
    const body = line.parentNode;
    const next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling, Home: body.firstChild, End: body.lastChild };
    if (event.key === "Enter" || event.key === " ") {
      openDetails(this.table, [row]);
    } else if (next[event.key]) {
      body.querySelector('[tabindex="0"]').tabIndex = -1;
      next[event.key].tabIndex = 0;
      next[event.key].focus({ preventScroll: true });
      next[event.key].scrollIntoView({ block: "nearest" });
    } else {
      return;
    }
    event.preventDefault();
  }
}

