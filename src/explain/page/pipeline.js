// The diagram of a dynamic core's pipeline: a row for each operation, and a box for each thing that it does.

const PIPELINE_STAGES = [
  { name: "waits for operands", colour: "operands" },
  { name: "waits for a unit", colour: "units" },
  { name: "executes", colour: "blue" },
  { name: "waits to commit", colour: "faint" },
];

function diagramCard(side) {
  const { rows, is_cut } = side.pipeline;
  const title = titled("Operations", side);
  if (!rows.length) return card(title, el("p.muted", "Nothing commits in those cycles."));
  const first = rows[0].times[0];
  const span = rows.at(-1).times[4] + 1 - first;
  const line = ({ text, kind, place, times, ...row }) => {
    const edges = [...times.slice(0, 4), times[4] + 1];
    const boxes = PIPELINE_STAGES.map(({ colour }, index) => {
      const [left, width] = [edges[index] - first, edges[index + 1] - edges[index]];
      const style = `left: ${percent(left / span)}; width: ${percent(width / span)}; background: var(--${colour})`;
      return width > 0 && el("i", { style });
    });
    return el(
      "tr",
      el("td", el(`code.op.${kind}`, text)),
      el("td.muted", place ?? row.function),
      [times[0], times[2], times[4]].map((cycle) => el("td.number", cycle - first)),
      el("td.lane", el("div", boxes)),
    );
  };
  const head = el(
    "tr",
    ["operation", "place"].map((name) => el("th", name)),
    ["dispatch", "issue", "commit"].map((name) => el("th.number", name)),
    el("th", `${plural(span, "cycle")}, from cycle ${format.count(first)}`),
  );
  return card(
    title,
    legend(PIPELINE_STAGES),
    el("div.scroll", el("table.pipeline", el("thead", head), el("tbody", rows.map(line)))),
    is_cut && el("p.hint", `There is room only for the first ${rows.length} operations.`),
  );
}

function drawPipelines() {
  const cores = sides.filter((side) => side.pipeline);
  $("pipeline").hidden = !cores.length;
  fill($("diagrams"), cores.map(diagramCard));
}
