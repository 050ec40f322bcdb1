// Tables, and the details of a row. A row is its index.

const PAGE_ROWS = 100;
const SHORT_ROWS = 20; // so few are shown whole, with no scrolling of their own
const PRINTED_ROWS = 300; // so many are printed whole, and of more only the first PAGE_ROWS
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

// fieldsOf returns what a filter can test in a table: its own fields, and each other column that is shown.
function fieldsOf(table) {
  const fields = table.fields ?? [];
  const cells = shownColumns(table).map(({ name, kind, distinct, at }) => {
    return { name: fold(name), type: "cell", isProse: kind === "prose", distinct, at };
  });
  return [...fields, ...cells.filter(({ name }) => !fields.some((f) => f.name === name || f.aliases?.includes(name)))];
}

// applyClauses returns the rows that pass, or none and why.
function applyClauses(rows, clauses) {
  for (const clause of clauses) {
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

// A Filter chooses the rows of one table, and of another whose rows each join two of them, as cliffs join records.
// Each table has a box for it, and the boxes hold the same text.
class Filter {
  constructor(main, joining) {
    Object.assign(this, { main, joining, views: joining ? [main, joining] : [main] });
    this.ownFields = fieldsOf(main.table);
    const isNew = (field) => !this.ownFields.some((own) => own.name === field.name);
    this.fields = [...this.ownFields, ...(joining ? fieldsOf(joining.table).filter(isNew) : [])];
    for (const view of this.views) {
      view.refilter = view.input.oninput = () => this.apply(view.input.value);
      // The browser's own restoring of a form tells no one, so the filter is kept with the page's place in history.
      view.input.onchange = () => history.replaceState({ ...history.state, [main.table.id]: view.input.value }, "");
    }
    this.apply(history.state?.[main.table.id] ?? "");
    const firstAlarm = main.table.alarms?.[0];
    if (firstAlarm) main.reveal(firstAlarm);
  }

  apply(text) {
    let [clauses, error] = [[], ""];
    try {
      clauses = parseFilter(this.fields, text);
    } catch (caught) {
      if (!(caught instanceof FilterError)) throw caught;
      error = `Not filtered. ${caught.message}.`;
    }
    const isOwn = (clause) => this.ownFields.includes(clause.field);
    const main = applyClauses(this.main.order, clauses.filter(isOwn));
    if (this.joining) {
      const { joins } = this.joining.table;
      const [kept, others] = [new Set(main.kept), clauses.filter((clause) => !isOwn(clause))];
      const joined = applyClauses(this.joining.order.filter((row) => joins[row].some((end) => kept.has(end))), others);
      if (others.length > 0) {
        const ends = new Set(joined.kept.flatMap((row) => joins[row]));
        main.kept = main.kept.filter((row) => ends.has(row));
      }
      this.joining.show(joined, text, error);
    }
    this.main.show(main, text, error);
  }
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
    addEventListener("beforeprint", () => this.renderForPrint());
    addEventListener("afterprint", () => this.render());
    this.part(".scroll").classList.toggle("long", table.length > SHORT_ROWS);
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

  // show takes what a filter kept. The Filter also sets refilter, which applies it again.
  show({ kept, why }, text, error) {
    Object.assign(this, { kept, why: why ?? (kept.length === 0 ? "No row is left" : undefined), first: 0 });
    if (this.input.value !== text) this.input.value = text;
    this.part(".error").textContent = error;
    this.input.setAttribute("aria-invalid", error !== "");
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
    this.refilter();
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
  }

  renderForPrint() {
    const rows = this.kept.length <= PRINTED_ROWS ? this.kept : this.kept.slice(0, PAGE_ROWS);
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

