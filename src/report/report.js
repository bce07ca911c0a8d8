// The answer at the top, the table at the bottom, and the choices that drive what lies between.

function drawAnswer() {
  const { name, answer } = chosen.subject;
  const of = workloads.length > 1 && chosen.subject !== mean ? ` for ${name}` : "";
  const { claims, axes } = answer ?? { claims: [], axes: [] };
  fill(
    $("tiles"),
    claims.map(({ title, machine, detail }) => tile(title + of, machine, detail)),
  );
  const entries = axes.map(({ key, text }) => [el("dt", key), el("dd", text)]);
  const held = axes.length > 1 ? ", with the others as in the fastest machine" : "";
  const title = `What each axis buys${of}${held}`;
  fill($("findings"), axes.length > 0 && card(title, el("dl.findings", entries)));
}

function drawToolbar(changed) {
  const workload = menu(
    "Workload",
    subjects.map(({ name }) => name),
    0,
    (index) => {
      chosen.subject = subjects[index];
      drawAnswer();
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
  const counts = ["cycles", "instructions", "bound for these regions", "operations", "spills", "fills"];
  if (isKnown("oracle")) counts.splice(1, 0, "oracle");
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
  { id: "operands", applies: data.families.length > 0, draw: drawOperands },
  { id: "heat", applies: varied.length > 1, setUp: setUpHeat, draw: drawHeat },
  { id: "breakdown", applies: true, setUp: setUpBreakdown, draw: drawBreakdown },
  { id: "size", applies: variants.length > 1, draw: drawSize },
];
const drawSections = () => sections.forEach(({ applies, draw }) => applies && draw());

for (const { id, applies, setUp } of sections) {
  $(id).hidden = !applies;
  if (applies) setUp?.();
}
setUpFormula(drawSize);
const timing = data.ideal ? "ideal cycles, with perfect memory and prediction" : "cycles with stalls";
fill($("subtitle"), `${plural(workloads.length * variants.length, "point")}, in ${timing}`);
fill(
  $("notes"),
  [data.failures, ...data.answer.notes].filter(isPresent).map((note) => el("p.notice", note)),
);
drawAnswer();
drawToolbar(drawSections);
drawSections();
drawPoints();
finishPage(
  [
    workloads.length === 1 ? workloads[0].name : plural(workloads.length, "workload"),
    variants.length === 1 ? data.machines[0] : plural(variants.length, "machine"),
  ].join(" on "),
);
