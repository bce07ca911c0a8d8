// The answer at the top, the table at the bottom, and the choices that drive what lies between.

const GOOD_ENOUGH = 1.05;

function drawAnswer() {
  if (!hasMean) return;
  const points = bySize(mean);
  const fewest = figure(mean, data.best, "cycles");
  const best = points.find(({ y }) => y === fewest);
  const enough = points.find(({ y }) => y <= GOOD_ENOUGH * fewest);
  const slowest = largest(points.map(({ y }) => y));
  const inMean = data.programs_in_means > 1 ? " in the geometric mean" : "";
  const lead =
    slowest > fewest ? `; the slowest takes ${format.times(slowest / fewest)} as many` : "";
  const cost =
    enough === best
      ? "Every smaller machine takes over 5% more cycles"
      : `${format.share(enough.y / fewest - 1)} more cycles at ${format.share(enough.x / best.x)} of the size`;
  fill(
    $("tiles"),
    tile("Fewest cycles", data.machines[best.variant], `${format.count(fewest)}${inMean}${lead}`),
    points.length > 1 && tile("Smallest within 5% of it", data.machines[enough.variant], cost),
  );
}

function drawFindings() {
  const found = varied.filter((dimension) => dimension.finding);
  if (!found.length) return;
  const entries = found.map(({ key, finding }) => [el("dt", key), el("dd", finding)]);
  const held = varied.length > 1 ? ", with the others as in the fastest machine" : "";
  fill($("findings"), card(`What each axis buys${held}`, el("dl.findings", entries)));
}

function drawToolbar(changed) {
  const workload = menu(
    "Workload",
    subjects.map(({ name }) => name),
    0,
    (index) => {
      chosen.subject = subjects[index];
      changed();
    },
  );
  const axes = varied.map((dimension) => {
    const held = dimension.order.indexOf(indexOn(dimension, chosen.variant));
    return menu(dimension.key, labelsOf(dimension), held, (index) => {
      chosen.variant = moved(chosen.variant, dimension, dimension.order[index]);
      changed();
    });
  });
  fill($("toolbar"), workload, axes);
}

function drawPoints() {
  const rows = data.programs.flatMap(({ points }, index) =>
    points.map((point, variant) => ({ point, variant, subject: workloads[index] })),
  );
  const status = ({ point }) => point.status;
  const counts = ["cycles", "instructions", "lower bound", "operations", "spills", "fills"];
  const columns = [
    { name: "workload", value: ({ subject }) => subject.name },
    ...data.dimensions.map((dimension) => ({
      name: dimension.key,
      value: ({ variant }) => dimension.values[indexOn(dimension, variant)],
    })),
    ...[...counts, ...copies, "code bytes"].map((name) => figureColumn(name)),
    { name: "limit", value: ({ point }) => point.limit },
    {
      name: "status",
      value: status,
      show: (row) =>
        el(row.point.values ? "span" : "span.bad", { title: status(row) }, status(row)),
    },
  ];
  fill($("point-table"), dataTable(columns, rows, { filter: true, page: 25 }));
}

const sections = [
  { id: "axes", applies: varied.length > 0, draw: drawAxes },
  { id: "operands", applies: data.families.length > 0, setUp: setUpOperands, draw: drawOperands },
  { id: "heat", applies: varied.length > 1, setUp: setUpHeat, draw: drawHeat },
  { id: "breakdown", applies: true, setUp: setUpBreakdown, draw: drawBreakdown },
  { id: "size", applies: variants.length > 1, draw: drawSize },
];
const drawSections = () => sections.forEach(({ applies, draw }) => applies && draw());

for (const { id, applies, setUp } of sections) {
  $(id).hidden = !applies;
  if (applies) setUp?.();
}
setUpFormula(() => {
  drawAnswer();
  drawSize();
});
const timing = data.ideal ? "ideal cycles, without stalls" : "cycles with stalls";
fill($("subtitle"), `${plural(workloads.length * variants.length, "point")}, in ${timing}`);
fill(
  $("notes"),
  data.notes.map((note) => el("p.notice", note)),
);
drawAnswer();
drawFindings();
drawToolbar(drawSections);
drawSections();
drawPoints();
finishPage(
  [
    workloads.length === 1 ? workloads[0].name : plural(workloads.length, "workload"),
    variants.length === 1 ? data.machines[0] : plural(variants.length, "machine"),
  ].join(" on "),
);
