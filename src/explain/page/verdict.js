// The verdict on each machine, the evidence for it, and the lives of its values.

const { sides } = data;
const cyclesOf = (side) => side.totals.cycles;

/** A card's title, which names the machine if there are two. */
const titled = (title, side) => (sides.length > 1 ? `${title} on ${side.machine}` : title);

/** One row of cards, with a card for each machine. */
const sideBySide = (draw) => el("div.columns.wide", sides.map(draw));

function verdictCard({ machine, verdict }) {
  const sentences = el("span.detail", verdict.sentences.join(" "));
  return el("div.tile", el("span.label", machine), el("strong", verdict.headline), sentences);
}

function stopCard(side) {
  const block = (title, lines) => lines.length > 0 && [el("h4", title), el("pre", lines.join("\n"))];
  const blocks = [block("The calls", side.backtrace), block("The last output", side.last_output)];
  return blocks.some(isPresent) && card(titled("At the stop", side), blocks);
}

function partsCard(side) {
  const row = ({ name, kind, cycles }) => ({
    name,
    note: format.share(cycles / cyclesOf(side)),
    parts: [{ name: "cycles", colour: kind, size: cycles }],
  });
  const longest = largest(sides.flatMap(({ parts }) => parts.map((part) => part.cycles)));
  const hasBound = side.parts.some((part) => part.kind === "bound");
  return card(
    titled("Where the cycles go", side),
    stackedBars(side.parts.map(row), longest),
    hasBound &&
      legend([{ name: "the bound for these regions, by the resource that sets it", colour: "bound" }]),
  );
}

function whatIfCard(side) {
  const row = ({ change, setting, saving, gain, instructions, stalls }) => ({
    name: change,
    title: `${change}: ${setting}`,
    note: `${saving} (${format.short(instructions)} issued, ${format.short(stalls)} stalled)`,
    parts: [{ name: "cycles saved", colour: "green", size: gain }],
  });
  const most = largest([0.05, ...sides.flatMap((side) => side.what_ifs.map(({ gain }) => gain))]);
  const title = titled("Cycles saved by running each change", side);
  return side.what_ifs.length > 0 && card(title, stackedBars(side.what_ifs.map(row), most));
}

function figuresCard() {
  const rows = sides[0].figures.map((figure, index) => ({ ...figure, index }));
  const value = (side, { index }) => side.figures[index].value;
  const shown = rows.filter((row) => row.unit !== "rate" && sides.some((side) => value(side, row)));
  const line = (row) => {
    const numbers = sides.map((side) => format[row.unit](value(side, row)));
    return el("div", el("span.muted", row.name), el("span", numbers.join(" → ")));
  };
  const title = `Figures${sides.length > 1 ? `, ${sides.map((s) => s.machine).join(" → ")}` : ""}`;
  return el("details.card", el("summary", title), el("div.figures", shown.map(line)));
}

function drawVerdicts() {
  const evidence =
    sides.length > 1
      ? [sideBySide(partsCard), sideBySide(whatIfCard)]
      : el("div.columns.wide", partsCard(sides[0]), whatIfCard(sides[0]));
  fill($("verdicts"), sideBySide(verdictCard), sides.map(stopCard), evidence, figuresCard());
}

function valueCards(side) {
  const { pressure, distances, reads, kept } = side.hot.operands;
  const all = sum(reads) + kept;
  const names = [
    "never read",
    "read once",
    "read twice",
    "read more often",
    "spilled or passed on",
  ];
  const fate = (count, index) => ({
    name: names[index],
    note: format.share(count / all),
    parts: [{ name: "values", colour: "blue", size: count }],
  });
  const padded = (counts) => range(side.operands).map((index) => counts[index] ?? 0);
  const fitted = (counts) =>
    side.operands <= 32 && counts.length <= side.operands ? padded(counts) : counts;
  return el(
    "div.columns",
    card(titled("Values live at once", side), histogram(fitted(pressure), String)),
    side.has_belt &&
      card(
        titled("Positions read", side),
        histogram(fitted(distances), (k) => `b${k}`),
      ),
    card(titled("What becomes of a value", side), stackedBars([...reads, kept].map(fate))),
  );
}

function reasonsCard(side) {
  const count = (name) => ({ name, unit: "count", value: (cause) => cause[name] });
  const copies = side.has_belt ? "rescues" : "moves";
  const columns = [
    { name: "reason", value: (cause) => cause.reason },
    count("spills"),
    count(copies),
  ];
  const { reasons } = side.hot;
  return card(
    titled(`Spills and ${copies} by reason`, side),
    reasons.length ? dataTable(columns, reasons) : el("p.muted", "There are none."),
  );
}

function drawValues() {
  fill($("value-charts"), sides.map(valueCards), sideBySide(reasonsCard));
}
