"use strict";

// The grammar of --where. It follows internal/filter function for function, and a test holds the two equal.

// A FilterError says what is not understood.
class FilterError extends Error {}

const fold = (word) => word.trim().toLowerCase().replaceAll("-", " ").split(/\s+/).filter(Boolean).join("_");
const equalFold = (a, b) => a.toLowerCase() === b.toLowerCase();
const sign = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

// parseFilter returns a clause for each condition: its text, its field, and a test of that field's value.
function parseFilter(fields, text) {
  if (text.trim() === "") return [];
  return splitClauses(text).map((part) => {
    try {
      return { text: part, ...parseClause(fields, part) };
    } catch (error) {
      throw error instanceof FilterError ? new FilterError(`"${part}": ${error.message}`) : error;
    }
  });
}

function splitClauses(text) {
  const parts = [];
  let start = 0;
  for (const found of text.matchAll(/\s+(?:[\w.-]+|#)\s*(?:!=|[<>=])/g)) {
    const part = text.slice(start, found.index);
    if (!/[<>=]/.test(part)) continue;
    parts.push(part.trim());
    start = found.index;
  }
  return [...parts, text.slice(start).trim()];
}

function parseClause(fields, text) {
  const [, name, operator, value = ""] = text.match(/^([^!<>=]*)(!=|<=|>=|[<>=])\s*([^\s!<>=].*)?$/s) ?? [];
  if (!operator) throw new FilterError("write a condition as KEY=VALUE, or with one of != < <= > >=");
  const field = findField(fields, fold(name));
  if (field.type === "cell") return { field, passes: testCell(field, operator, value) };
  if (operator !== "=" && operator !== "!=") return { field, passes: bound(field, operator, value) };
  const tests = listItems(field, value).map((item) => equals(field, item.trim()));
  const isListed = (own) => tests.some((test) => test(own));
  const found = (own) => (field.several ? own.split(" ").some(isListed) : isListed(own));
  return { field, passes: (own) => found(own) === (operator === "=") };
}

// testCell tests a column by its text: prose by what it contains, and a figure by the amount that is shown.
function testCell(field, operator, value) {
  if (operator === "=" || operator === "!=") {
    const items = [...value.split(","), value].map((item) => item.trim().toLowerCase());
    const matches = (own) => (item) =>
      item === "unknown" || item === ""
        ? own === "" || own === item
        : own === item || (field.isProse ? own.includes(item) : compareAmounts(own, item, true) === 0);
    return (own) => items.some(matches(own.toLowerCase())) === (operator === "=");
  }
  if (compareAmounts(value, value, true) !== 0) throw new FilterError(`"${value}" is not an amount, such as 2GiB or 5`);
  return (own) => {
    const order = compareAmounts(own, value, false);
    return order === 0 ? operator.length === 2 : order === (operator[0] === "<" ? -1 : 1);
  };
}

const SECONDS_IN = { µs: 1e-6, us: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600, days: 86400 };

// compareAmounts orders texts such as "1.50 GiB", "17 min", "+50%" and "2×". It gives NaN for two of different kinds.
// Unless whole is set, words may stand around the first one's amount.
function compareAmounts(a, b, whole) {
  const read = (text, pattern) => {
    const [, digits, unit] = text.toLowerCase().replace(/(\d),(?=\d{3})/g, "$1").match(pattern) ?? [];
    if (!digits) return [NaN];
    if (unit === "%") return [1 + digits / 100, ""];
    if (["", "x", "×"].includes(unit)) return [Number(digits), ""];
    if (Object.hasOwn(SECONDS_IN, unit)) return [digits * SECONDS_IN[unit], "time"];
    return [parseBytes(digits + unit), "bytes"];
  };
  const alone = /^([+-]?\d*\.?\d+)\s*([a-zµ%×]*)$/;
  const [[x, kind], [y, wanted]] = [read(a, whole ? alone : /(?:^|\s)([+-]?\d*\.?\d+)\s*([a-zµ%×]*)/), read(b, alone)];
  const isAlike = kind === wanted || (wanted === "" && (kind === "bytes" || y === 0));
  return isAlike && !Number.isNaN(x + y) ? sign(x, y) : NaN;
}

function findField(fields, name) {
  const field = fields.find((f) => f.name === name || f.aliases?.includes(name));
  if (field) return field;
  const names = fields.map((f) => f.name).filter((other) => !other.includes("."));
  throw new FilterError(`unknown key "${name}" (choose from ${names.join(", ")})`);
}

function listItems(field, value) {
  if (field.type === "names") return [...value.split(","), value];
  if (/[([{]/.test(value)) return [value];
  return field.type === "text" ? [...value.split(","), value] : value.split(",");
}

// compact spells a shape whose numbers are all equal as one number.
function compact(field, own) {
  const numbers = own.split("x");
  return field.type === "shape" && numbers.every((n) => n === numbers[0]) ? numbers[0] : own;
}

function equals(field, item) {
  const word = fold(item).replace(/^torch\./, "");
  const spellings = field.spellings ?? {};
  const [, from, to] = item.match(/^(.*?)\.\.(.*)$/s) ?? [];
  if (field.type === "names") return (own) => (word === "unknown" && own === "") || hasName(own, item);
  if (word === "unknown") return (own) => own === "";
  if (Object.hasOwn(spellings, word)) return (own) => compact(field, own) === spellings[word];
  if (field.type === "choice") {
    const choices = [...new Set(Object.values(spellings))].sort();
    throw new FilterError(`unknown value "${item}" (choose from ${choices.join(", ")})`);
  }
  if (field.type === "text" || (field.type === "version" && (word === "none" || word === "off"))) {
    return (own) => equalFold(own, item);
  }
  if (field.type === "algorithm") return (own) => equalFold(own, item) || equalFold(own.split("{")[0], item);
  if (from !== undefined) return between(field, from.trim() || "0", to.trim());
  if (field.type !== "shape") return between(field, item, item);
  const want = parseShape(item)?.join("x");
  if (!want) throw new FilterError(`"${item}" is not a shape, such as 370x370x250`);
  return (own) => own === want || compact(field, own) === want;
}

function hasName(own, want) {
  [own, want] = [own.toLowerCase(), want.toLowerCase()];
  const isWanted = (name) => name === want || (want.endsWith("*") && name.startsWith(want.slice(0, -1)));
  return own === want || (own !== "" && own.split(", ").some(isWanted));
}

function between(field, from, to) {
  const above = bound(field, ">=", from);
  if (field.type === "version" && to === "latest") return above;
  const below = bound(field, "<=", to);
  if (!below(from)) throw new FilterError("write a range as LOW..HIGH");
  const isUneven = (own) => field.type === "shape" && compact(field, own).includes("x");
  return (own) => !isUneven(own) && above(own) && below(own);
}

function bound(field, operator, text) {
  const wantsBelow = operator[0] === "<";
  const accepts = (order) => (order === 0 ? operator.length === 2 : order < 0 === wantsBelow);
  if (field.type === "version") {
    if (!/^\d[\w+]*(\.[\w+]+)*$/.test(text)) throw new FilterError(`"${text}" is not a version, such as 2.10`);
    return (own) => {
      if ((own + ".").startsWith(text + ".")) return accepts(0);
      return /^\d/.test(own) && accepts(compareVersions(own, text));
    };
  }
  if (!Object.hasOwn(NUMBERS, field.type)) throw new FilterError(`${field.name} has no order, so it takes only = and !=`);
  const [read, what] = NUMBERS[field.type];
  const limit = read(text);
  if (Number.isNaN(limit)) throw new FilterError(`"${text}" is not ${what}`);
  return (own) => {
    const isLowerBound = own.endsWith("+");
    if (isLowerBound && wantsBelow) return false;
    const numbers = own.replace(/\+$/, "").split("x").map(read);
    return numbers.every((n) => !Number.isNaN(n) && accepts(sign(n, limit)));
  };
}

function compareVersions(a, b) {
  const [x, y] = [a.split("."), b.split(".")];
  const leading = (part) => Number(part.match(/^\d+/)?.[0] ?? -1);
  for (let i = 0; i < Math.min(x.length, y.length); i++) {
    const order = sign(leading(x[i]), leading(y[i])) || sign(x[i], y[i]);
    if (order !== 0) return order;
  }
  return sign(x.length, y.length);
}

// parseShape reads "370x370x250", "(370, 370, 250)" or one number. It returns undefined for anything else.
function parseShape(text) {
  const inside = text.trim().match(/^\((.*)\)$|^\[(.*)\]$/s);
  const body = inside ? (inside[1] ?? inside[2]).trim().replace(/,$/, "") : text;
  const numbers = body.split(/[,xX×*]/).map((part) => part.trim().match(/^\+?(\d{1,18})(?:\.00?)?$/)?.[1]);
  return numbers.includes(undefined) ? undefined : numbers.map(BigInt);
}

// Each of these reads one value, and gives NaN for what is none.

function parseCount(text) {
  const shape = parseShape(text);
  return shape?.length === 1 ? Number(shape[0]) : NaN;
}

function parseBytes(text) {
  const size = /^(\d{1,20})(?:\.(\d{1,20}))?\s*(?:([kmgt])(ib|i|b|)|b|bytes?|)$/;
  const [, whole, fraction = "", prefix, suffix] = text.trim().toLowerCase().match(size) ?? [];
  if (!whole) return NaN;
  const unit = (suffix === "b" ? 1000n : 1024n) ** BigInt(prefix ? "kmgt".indexOf(prefix) + 1 : 0);
  return Number((BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length));
}

function parseDecimal(text, scales) {
  const [, number, unit] = text.toLowerCase().match(/^(\d*\.?\d+)\s*([a-zµ]*)$/) ?? [];
  return Number(number) * scales[unit];
}

const NUMBERS = {
  count: [parseCount, "a whole number"],
  shape: [parseCount, "a whole number"],
  bytes: [parseBytes, "a size, such as 24GiB"],
  time: [(text) => parseDecimal(text, { "": 1, ms: 1, s: 1000, us: 0.001, µs: 0.001 }), "a time, such as 2ms"],
  number: [(text) => parseDecimal(text, { "": 1 }), "a number"],
};

