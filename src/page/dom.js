// Elements, numbers and controls. Strings become text nodes, never markup.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

/** Makes an element from `tag.class.class`, optional attributes, and children. */
function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return decorate(document.createElement(tag), classes, content);
}

function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return decorate(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

function decorate(node, classes, content) {
  node.classList.add(...classes.filter(Boolean));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isPresent(value)) node.setAttribute(name, value);
  }
  return fill(node, content);
}

const isPresent = (value) => value != null && value !== false;

/** Replaces a node's children. Lists are flattened, and `null` and `false` are left out. */
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity).filter(isPresent)) node.append(child);
  return node;
}

const range = (length) => Array.from({ length }, (_, index) => index);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

function numberFormat(options, suffix = "") {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? formatter.format(value) + suffix : "–");
}

const digits = (count) => ({ minimumFractionDigits: count, maximumFractionDigits: count });

/** The first four are the units of `results::Figure`. */
const format = {
  count: numberFormat(digits(0)),
  rate: numberFormat(digits(1)),
  ratio: numberFormat(digits(2)),
  share: numberFormat({ style: "percent", signDisplay: "negative", ...digits(1) }),
  times: numberFormat(digits(2), "×"),
  short: numberFormat({ notation: "compact", maximumSignificantDigits: 3 }),
};

const plural = (count, noun) => `${format.count(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A labelled menu. `choose` gets the index of the option. */
function menu(label, options, chosen, choose) {
  const onchange = (event) => choose(event.target.selectedIndex);
  const select = el(
    "select",
    { onchange },
    options.map((option) => el("option", option)),
  );
  select.selectedIndex = chosen;
  return el("label.control", el("span", label), select);
}

const card = (title, ...content) => el("div.card", title && el("h3", title), content);

const tile = (label, value, detail) =>
  el("div.tile", el("span.label", label), el("strong", value), el("span.detail", detail));

function showTooltip(event, title, ...lines) {
  const tooltip = fill(
    $("tooltip"),
    el("strong", title),
    lines.map((line) => el("div", line)),
  );
  tooltip.hidden = false;
  const room = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
  const above = event.clientY - tooltip.offsetHeight - 12;
  tooltip.style.left = `${Math.max(8, Math.min(event.clientX + 12, room))}px`;
  tooltip.style.top = `${above < 8 ? event.clientY + 20 : above}px`;
}

function hideTooltip() {
  $("tooltip").hidden = true;
}

/** The attributes that give an element a tooltip. */
const tip = (...lines) => ({
  onpointermove: (event) => showTooltip(event, ...lines),
  onpointerleave: hideTooltip,
});

/** Sets the title, and lists the sections that the page has kept. */
function finishPage(title) {
  document.title = `${title} · beltsim`;
  $("title").textContent = title;
  $("command").textContent = data.command;
  $("reproduce").hidden = !data.command;
  const sections = [...document.querySelectorAll("section[data-name]:not([hidden])")];
  fill(
    $("contents"),
    sections.map(({ id, dataset }) => el("a", { href: `#${id}` }, dataset.name)),
  );
}

$("theme").onclick = () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
};
