// Figures against one axis, against the number of operands, and against two axes.

const chartedRates = ["spills", ...copies].map((name) => `${name} per 1000 operations`);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

function describePoint(name) {
  return ({ variant }, { subject }) => [
    `${subject.name} on ${data.machines[variant]}`,
    `${format[unitOf(name)](figure(subject, variant, name))} ${name}`,
  ];
}

function axisChart(dimension, name) {
  const line = (subject, colour, look) => {
    const unit = name === "cycles" ? figure(subject, chosen.variant, name) : 1;
    const point = (variant, x) => ({
      x,
      y: (figure(subject, variant, name) ?? NaN) / unit,
      variant,
    });
    return { subject, colour, look, points: along(dimension, chosen.variant).map(point) };
  };
  const series = workloads.map((workload) => line(workload, "faint", "faint"));
  series.push(...highlighted().map(({ subject, colour }) => line(subject, colour, "line")));
  const x = { name: dimension.key, labels: labelsOf(dimension) };
  const title = name === "cycles" ? "Relative cycles" : capitalised(name);
  return card(title, plot({ x, y: { name }, series, describe: describePoint(name) }));
}

function highlighted() {
  const entry = (subject) => ({
    subject,
    name: subject.name,
    colour: subject === subjects[0] ? "blue" : "orange",
  });
  return [...new Set([subjects[0], chosen.subject])].map(entry);
}

function drawAxes() {
  const names = ["cycles", ...chartedRates];
  const row = (dimension) =>
    el(
      "div.columns",
      { style: "--least: 17rem" },
      names.map((name) => axisChart(dimension, name)),
    );
  fill($("axis-charts"), varied.map(row), legend(highlighted()));
}

/** The chosen machine's family, or else one with the chosen values on the axes. */
function chosenFamily() {
  const familyOf = (variant) => data.families.find(({ variants }) => variants.includes(variant));
  const alike = [chosen.variant, ...along(data.dimensions[0], chosen.variant)];
  return alike.map(familyOf).find(isPresent) ?? data.families[0];
}

function drawOperands() {
  const family = chosenFamily();
  fill($("operand-family"), `The machines here are like ${family.name}.`);
  const kinds = Object.entries(family.kinds);
  const counts = [...new Set(kinds.flatMap(([, members]) => Object.keys(members)))];
  counts.sort((a, b) => a - b);
  const { subject } = chosen;
  const entries = kinds.map(([name], i) => ({ name, colour: ["blue", "orange", "green"][i] }));
  const chart = (name) => {
    const series = kinds.map(([, members], index) => {
      const point = ([count, variant]) => ({
        x: counts.indexOf(count),
        y: figure(subject, variant, name),
        variant,
      });
      return {
        ...entries[index],
        subject,
        look: "line",
        points: Object.entries(members).map(point),
      };
    });
    const x = { name: "belt positions or registers", labels: counts };
    return card(capitalised(name), plot({ x, y: { name }, series, describe: describePoint(name) }));
  };
  const names = ["cycles", "code bytes", "spills per 1000 operations"];
  fill($("operand-charts"), el("div.columns", names.map(chart)), legend(entries));
}

const heatView = { rows: varied.at(-1), columns: varied.at(-2), name: "cycles" };

function drawHeat() {
  const { rows, columns, name } = heatView;
  const variantAt = (row, column) =>
    moved(moved(chosen.variant, rows, rows.order[row]), columns, columns.order[column]);
  const value = (row, column) => figure(chosen.subject, variantAt(row, column), name);
  const failed = (row, column) => !chosen.subject.values(variantAt(row, column));
  const corner = `${rows.key} ↓ ${columns.key} →`;
  const show = format[unitOf(name)];
  const labels = { rows: labelsOf(rows), columns: labelsOf(columns) };
  const map = heatMap({ corner, ...labels, value, failed, show });
  fill($("heat-map"), map);
}

function setUpHeat() {
  const sideMenu = (label, side, other) =>
    menu(
      label,
      varied.map(({ key }) => key),
      varied.indexOf(heatView[side]),
      (index) => {
        // The two never show the same axis.
        if (heatView[other] === varied[index]) heatView[other] = heatView[side];
        heatView[side] = varied[index];
        controls.forEach(([side, control]) => {
          control.lastChild.selectedIndex = varied.indexOf(heatView[side]);
        });
        drawHeat();
      },
    );
  const controls = [
    ["rows", sideMenu("Rows", "rows", "columns")],
    ["columns", sideMenu("Columns", "columns", "rows")],
  ];
  const figures = menu("Figure", [...figureIndex.keys()], 0, (index) => {
    heatView.name = data.figures[index].name;
    drawHeat();
  });
  fill(
    $("heat-controls"),
    figures,
    controls.map(([, control]) => control),
  );
}
