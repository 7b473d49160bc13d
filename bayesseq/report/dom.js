// Building elements. A string among the children always becomes a text node.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children) {
    if (Array.isArray(child)) fill(element, {}, child);
    else if (child !== null && child !== false && child !== undefined) element.append(child);
  }
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);
const named = (text) => html("bdi", {}, String(text));
const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (rate) => (rate === null ? "n/a" : (100 * rate).toFixed(1));
const decimal = (value) => (value === null ? "n/a" : value.toFixed(2));

// New children in place of the old. A control that had the focus hands it to its successor, or else to its record.
function refill(element, children) {
  const controls = () => [...element.querySelectorAll("[data-action]")];
  const [focused, place] = [document.activeElement, controls().indexOf(document.activeElement)];
  element.replaceChildren();
  fill(element, {}, children);
  const successor = controls()[place]?.dataset.action === focused.dataset?.action ? controls()[place] : element.closest(".record");
  if (place >= 0) successor?.focus({ preventScroll: true });
}

const keyButton = (action, key, label, click) =>
  html("button", { "data-action": action, "aria-keyshortcuts": key, click }, key && html("kbd", { "aria-hidden": "true" }, key), label);

function grouped(items, keyIn) {
  const groups = new Map();
  for (const item of items) {
    const key = keyIn(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function table(caption, header, rows, wordy = []) {
  const row = (tag, cells) =>
    html("tr", {}, cells.map((cell, k) => html(tag, { class: wordy.includes(k) && "words", scope: tag === "th" && "col" }, cell)));
  const body = html("tbody", {}, rows.map((cells) => row("td", cells)));
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, caption && html("caption", {}, caption), html("thead", {}, row("th", header)), body));
}

// A table whose later rows wait behind a button.
function shortTable(caption, header, items, cells, first, wordy) {
  const box = html("div");
  const show = (size) => {
    const more = html("button", { class: "link", click: () => [show(items.length), box.firstChild.focus({ preventScroll: true })] }, `Show all ${count(items.length)}`);
    box.replaceChildren(table(caption, header, items.slice(0, size).map(cells), wordy), size < items.length ? more : "");
  };
  show(first);
  return box;
}

// Each is [name, value, what it means].
const figures = (items) => html("dl", { class: "figures" }, items.map(([name, value, meaning]) =>
  html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "soft" }, meaning))));
