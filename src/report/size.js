// Machines' sizes under the reader's weights, and the Pareto front of cycles against size.

const MAX_LABELS = 8;

const sizeOf = (variant) => sum(data.size.map(({ weight, amounts }) => weight * amounts[variant]));

/** The machines that ran the subject, smallest first, and of equal ones the fastest. */
function bySize(subject) {
  const point = (variant) => ({
    variant,
    x: sizeOf(variant),
    y: figure(subject, variant, "cycles"),
  });
  const points = variants.map(point).filter(({ y }) => y != null);
  return points.sort((a, b) => a.x - b.x || a.y - b.y);
}

function drawSize() {
  const points = bySize(chosen.subject);
  const front = [];
  for (const point of points) {
    if (!(front.at(-1)?.y <= point.y)) front.push(point);
  }
  const machine = ({ variant }) => data.machines[variant];
  if (points.length <= MAX_LABELS) points.forEach((point) => (point.label = machine(point)));
  const series = [
    { points: points.map(({ label, ...point }) => point), colour: "faint", look: "dots" },
    { points: front, colour: "blue", look: "steps" },
  ];
  const describe = (p) => [machine(p), `${format.count(p.y)} cycles`, `size ${format.rate(p.x)}`];
  const chart = plot({ x: { name: "size" }, y: { name: "cycles" }, series, describe, height: 320 });
  fill($("pareto"), el("h3", `Cycles, ${chosen.subject.name}`), chart);

  const columns = [
    { name: "machine", value: machine },
    { name: "size", unit: "rate", value: (point) => point.x },
    { name: "cycles", unit: "count", value: (point) => point.y },
    { name: "against the best", unit: "times", value: (point) => point.y / front.at(-1).y },
  ];
  fill($("front"), dataTable(columns, front, { page: 14 }));
}

function setUpFormula(changed) {
  const terms = data.size.map((term, index) => {
    const oninput = (event) => {
      term.weight = event.target.valueAsNumber || 0;
      changed();
    };
    const weight = el("input", {
      type: "number",
      min: 0,
      step: "any",
      value: term.weight,
      oninput,
    });
    return el("label", index ? "+ " : "size = ", weight, ` × ${term.name}`);
  });
  fill($("formula"), terms);
}
