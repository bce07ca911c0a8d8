// Where the cycles go, and how the machine is used, along an axis or by workload.

const MAX_BARS = 64;
const breakdownView = { dimension: varied[0] };
/** Whether any point has the figure. */
const isKnown = (name) =>
  workloads.some((subject) => variants.some((variant) => figure(subject, variant, name) != null));
const lastWord = (name) => name.split(": ").at(-1);

function breakdownRows() {
  const { dimension } = breakdownView;
  if (!dimension) {
    return subjects.map((subject) => ({ name: subject.name, subject, variant: chosen.variant }));
  }
  const prefix = dimension === data.dimensions[0] ? "" : `${dimension.key}=`;
  const labels = labelsOf(dimension);
  const row = (variant, i) => ({ name: prefix + labels[i], subject: chosen.subject, variant });
  return along(dimension, chosen.variant).map(row);
}

/** Workloads differ too much in length to share a scale, so each of their bars is full. */
function cycleBar({ name, subject, variant }) {
  const of = (name) => figure(subject, variant, name);
  if (of("cycles") == null) return { name, note: "failed", parts: [] };
  const length = breakdownView.dimension ? of("cycles") : 1;
  const stalls = group("stalled").map((name) => ({
    name: `${lastWord(name)} stalls`,
    colour: lastWord(name),
    size: length * of(name),
  }));
  const issued = length - sum(stalls.map((stall) => stall.size));
  const ratio = of("instructions / bound for these regions");
  const bound = ratio ? issued / Math.max(1, ratio) : 0;
  const parts = [
    { name: "instructions, up to the bound for these regions", colour: "bound", size: bound },
    ratio
      ? { name: "instructions above it", colour: "excess", size: issued - bound }
      : { name: "issuing or committing", colour: "faint", size: issued },
    ...stalls,
  ];
  return { name, note: format.count(of("cycles")), parts };
}

function drawBreakdown() {
  const rows = breakdownRows();
  const first = { name: breakdownView.dimension?.key ?? "workload", value: (row) => row.name };
  const table = (title, columns) => card(title, dataTable([first, ...columns], rows, { page: 24 }));
  const shares = (heading) =>
    group(heading).filter(isKnown).map((name) => {
      const column = figureColumn(name, lastWord(name));
      return { ...column, show: (row) => meter(column.value(row)) };
    });
  const schedule = [
    "instructions",
    "bound for these regions",
    "instructions / bound for these regions",
    "cycles / oracle",
    "operations per cycle",
    "code bytes",
  ];
  const every = Math.ceil(rows.length / MAX_BARS);
  fill(
    $("breakdown-charts"),
    card(
      every > 1 ? `Cycles, for one in ${every}` : "Cycles",
      stackedBars(rows.filter((_, index) => index % every === 0).map(cycleBar)),
    ),
    table(
      "Schedule and code size",
      schedule.filter(isKnown).map((name) => figureColumn(name)),
    ),
    el(
      "div.columns.wide",
      table("Slots in use", shares("slot use")),
      !data.ideal && table("Cache misses and mispredictions", shares("misses")),
    ),
  );
}

function setUpBreakdown() {
  const choose = (index) => {
    breakdownView.dimension = varied[index];
    drawBreakdown();
  };
  const options = [...varied.map(({ key }) => key), "workload"];
  fill($("breakdown-controls"), varied.length > 0 && menu("By", options, 0, choose));
}
