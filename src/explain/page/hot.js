// The tables of hot functions and loops, and the code of the one that the reader chooses.

const BLOCKS_OPEN = 2;
const BLOCKS_LISTED = 10;

const functionIn = (side, id) => side.hot.functions.find((candidate) => candidate.id === id);

/** Each function that some machine has code to show for, once. */
const detailed = [
  ...new Map(
    sides
      .flatMap((side) => side.hot.functions.filter((f) => f.blocks.length || f.lines.length))
      .map(({ id, name }) => [id, { id, name }]),
  ).values(),
];

function codeLink(text, id, focus) {
  if (!detailed.some((candidate) => candidate.id === id)) return text;
  const onclick = () => {
    drawCode(id, focus);
    $("code").scrollIntoView();
  };
  return el("button.link", { onclick, title: text }, text);
}

function shareColumn(side) {
  const value = (row) => row.cycles / cyclesOf(side);
  return { name: "share", unit: "share", value, show: (row) => meter(value(row)) };
}

const countColumn = (name, value = (row) => row[name]) => ({ name, unit: "count", value });

function functionsCard(side) {
  const columns = [
    { name: "function", value: (f) => f.name, show: (f) => codeLink(f.name, f.id) },
    shareColumn(side),
    countColumn("cycles"),
    side.totals.oracle != null && countColumn("oracle"),
    side.totals.instructions < cyclesOf(side) && countColumn("stalls", (f) => f.cycles - f.instructions),
    side.totals.bound > 0 && {
      name: "issued / regions' bound",
      unit: "ratio",
      value: (f) => (f.bound ? f.instructions / f.bound : null),
    },
    countColumn("spills"),
    countColumn(side.has_belt ? "rescues" : "moves"),
    sides.length === 1 && [
      countColumn("calls", (f) => f.entries),
      countColumn("bytes", (f) => f.code_bytes),
    ],
  ];
  const { functions, unlisted } = side.hot;
  return card(
    titled("Functions", side),
    dataTable(columns.flat().filter(isPresent), functions, { page: 8 }),
    unlisted > 0 && el("p.hint", `Not listed: ${plural(unlisted, "colder function")}.`),
  );
}

function loopsCard(side) {
  const name = (loop) =>
    `${functionIn(side, loop.function).name}, ${loop.place ?? `$${loop.header}`}`;
  const link = (loop) => codeLink(name(loop), loop.function, { side, label: loop.header });
  const columns = [
    { name: "loop", value: name, show: link },
    shareColumn(side),
    countColumn("passes"),
    {
      name: "schedule",
      value: (loop) => loop.schedule,
      show: (loop) => el("span.prose", loop.schedule),
    },
  ];
  const { loops } = side.hot;
  const table = loops.length
    ? dataTable(columns, loops, { page: 6 })
    : el("p.muted", "No loop ran.");
  return card(titled("Loops", side), table);
}

function lossesCard(side) {
  const name = (loss) => `${loss.function}, ${loss.place ?? "outside loops"}`;
  const lost = (loss) => (loss.cycles - loss.oracle) / cyclesOf(side);
  const columns = [
    { name: "loop", value: name, show: (loss) => codeLink(name(loss), loss.id) },
    { name: "lost", unit: "share", value: lost, show: (loss) => meter(lost(loss)) },
    countColumn("cycles"),
    countColumn("oracle"),
    { name: "mostly to", value: (loss) => loss.reason, show: (loss) => el("span.prose", loss.reason) },
  ];
  const table = side.losses.length
    ? dataTable(columns, side.losses, { page: 8 })
    : el("p.muted", "No loop takes longer than it does on the oracle.");
  return card(titled("The largest losses", side), table);
}

function drawLosses() {
  const measured = sides.filter((side) => side.totals.oracle != null);
  $("oracle").hidden = !measured.length;
  fill($("losses"), measured.map(lossesCard));
}

function sourceCard(side, { lines, cycles }) {
  if (!lines.length) return null;
  const line = ({ place, text, ...counts }) =>
    el(
      "tr",
      tip(place, plural(counts.cycles, "cycle"), plural(counts.stalls, "stall")),
      el("td.number", meter(counts.cycles / cycles)),
      el("td.muted", place),
      el("td", el("code", text)),
    );
  const table = el("div.scroll.source", el("table", el("tbody", lines.map(line))));
  return card(titled("Each line's share of the function's cycles", side), table);
}

function codeOf(side, id, focus) {
  const found = functionIn(side, id);
  if (!found?.blocks.length && !found?.lines.length) {
    return card(null, el("p.muted", `It is not among the hottest code on ${side.machine}.`));
  }
  const isFocus = (block) => focus?.side === side && focus.label === block.label;
  const blocks = found.blocks.toSorted((a, b) => isFocus(b) - isFocus(a));
  const cards = blocks.map((block, index) => blockCard(side, block, index < BLOCKS_OPEN));
  const rest = cards.splice(BLOCKS_LISTED);
  const onclick = (event) => event.target.replaceWith(...rest);
  const more =
    rest.length > 0 && el("button", { onclick }, `Show ${plural(rest.length, "colder block")}`);
  return el("div.stack", sourceCard(side, found), cards, more);
}

/** `focus` names a block of one side, which then comes first. */
function drawCode(id, focus) {
  let shown = sides;
  const draw = () =>
    fill(
      $("code-sides"),
      shown.map((side) => codeOf(side, id, focus)),
    );
  const names = detailed.map(({ name }) => name);
  const functions = menu(
    "Function",
    names,
    detailed.findIndex((f) => f.id === id),
    (index) => {
      [id, focus] = [detailed[index].id, null];
      draw();
    },
  );
  const machines = menu("Machine", ["both", ...sides.map((side) => side.machine)], 0, (index) => {
    shown = index ? [sides[index - 1]] : sides;
    draw();
  });
  fill($("code-controls"), functions, sides.length > 1 && machines);
  draw();
}

function drawHot() {
  fill($("hot-tables"), sideBySide(functionsCard), sideBySide(loopsCard));
  $("code").hidden = !detailed.length;
  if (detailed.length) drawCode(detailed[0].id);
}
