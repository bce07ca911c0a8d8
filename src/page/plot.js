// Lines and dots on two axes, drawn at the size of their box.

const PLOT = { height: 240, left: 46, right: 18, top: 10, bottom: 42, reach: 40 };

/**
 * `x` and `y` have a `name`; `x.labels` names the positions 0, 1, 2 and so on. A series has
 * `points`, a `colour` and a `look` (`line`, `faint`, `dots` or `steps`). A point has `x` and `y`,
 * and may have a `label`; without a `y` it breaks the line. `describe(point, series)` gives the
 * lines of a tooltip.
 */
function plot(chart) {
  const series = chart.series.map((one) => ({
    ...one,
    points: one.points
      .map((point, index) => ({ ...point, starts: !Number.isFinite(one.points[index - 1]?.y) }))
      .filter((point) => Number.isFinite(point.y)),
  }));
  const box = el("plot-box", { role: "img", "aria-label": `${chart.y.name} by ${chart.x.name}` });
  box.chart = { height: PLOT.height, ...chart, series };
  return box;
}

customElements.define(
  "plot-box",
  class extends HTMLElement {
    observer = new ResizeObserver(() => this.draw());

    connectedCallback() {
      this.draw();
      this.observer.observe(this);
    }

    disconnectedCallback() {
      this.observer.disconnect();
    }

    draw() {
      if (this.width === this.clientWidth) return;
      this.width = this.clientWidth;
      fill(this, drawPlot(this.chart, this.width));
    }
  },
);

/** Round numbers that cover the values. */
function roundTicks(values, wanted) {
  let [low, high] = values.length ? [smallest(values), largest(values)] : [0, 0];
  const least = Math.abs(high) / 25 || 1;
  if (high - low < least) [low, high] = [Math.max(0, low - least / 2), low + least];
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return range(last - first + 1).map((index) => (first + index) * step);
}

function linearScale(ticks, from, to) {
  const [low, high] = [ticks[0], ticks.at(-1)];
  const at = (value) => from + ((value - low) / (high - low)) * (to - from);
  return { at, ticks: ticks.map((value) => ({ value, text: format.short(value) })) };
}

/** Evenly spaced, with as many labels as there is room for. */
function labelledScale(labels, from, to) {
  const gap = (to - from) / labels.length;
  const letters = Math.min(14, largest(labels.map((label) => label.length)));
  const every = Math.ceil((7 * letters + 6) / gap);
  const clip = (label) => (label.length > letters ? `…${label.slice(1 - letters)}` : label);
  const ticks = labels.map((label, value) => ({ value, text: clip(label) }));
  return { at: (value) => from + (value + 0.5) * gap, ticks: ticks.filter((_, i) => !(i % every)) };
}

function drawPlot({ x, y, series, describe, height }, width) {
  const [right, bottom] = [width - PLOT.right, height - PLOT.bottom];
  const points = series.flatMap((one) => one.points);
  const across = x.labels
    ? labelledScale(x.labels, PLOT.left, right)
    : linearScale(
        roundTicks(
          points.map((p) => p.x),
          Math.max(2, width / 110),
        ),
        PLOT.left,
        right,
      );
  const up = linearScale(
    roundTicks(
      points.map((p) => p.y),
      5,
    ),
    bottom,
    PLOT.top,
  );
  const place = (point) => [across.at(point.x), up.at(point.y)];

  const axes = [
    up.ticks.map(({ value, text }) => [
      svg("line.grid", { x1: PLOT.left, x2: right, y1: up.at(value), y2: up.at(value) }),
      svg("text.end", { x: PLOT.left - 8, y: up.at(value) + 4 }, text),
    ]),
    across.ticks.map(({ value, text }) =>
      svg("text", { x: across.at(value), y: bottom + 18 }, text),
    ),
    svg("text.axis", { x: (PLOT.left + right) / 2, y: height - 4 }, x.name),
  ];
  const labels = points
    .filter((point) => point.label)
    .map((point) => {
      const [x, y] = place(point);
      const side = x > width * 0.7 ? -1 : 1;
      return svg(
        `text.mark.${side < 0 ? "end" : "start"}`,
        { x: x + 6 * side, y: y - 9 },
        point.label,
      );
    });

  const cursor = svg("circle.cursor", { r: 0 });
  const onpointerleave = () => {
    cursor.setAttribute("r", 0);
    hideTooltip();
  };
  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const found = nearest(series, place, event.clientX - box.left, event.clientY - box.top);
    if (!found) return onpointerleave();
    const [cx, cy] = place(found.point);
    decorate(cursor, [], [{ cx, cy, r: 6 }]);
    showTooltip(event, ...describe(found.point, found.series));
  };
  const marks = series.map((one) => drawSeries(one, place));
  return svg("svg", { width, height, onpointermove, onpointerleave }, axes, marks, labels, cursor);
}

/** All the dots are one path of round-capped strokes, so that thousands stay quick. */
function drawSeries({ points, colour, look }, place) {
  const places = points.map((point) => place(point).map((pixels) => pixels.toFixed(1)));
  const join = ([x, y]) => (look === "steps" ? `H${x}V${y}` : `L${x},${y}`);
  const line = places.map((at, index) => (points[index].starts ? `M${at}` : join(at))).join("");
  const hasDots = look === "line" ? places.length <= 40 : look !== "faint";
  const isAlone = (index) => points[index].starts && (points[index + 1]?.starts ?? true);
  const dots = places.filter((_, index) => hasDots || isAlone(index));
  return svg(
    `g.series.${look}`,
    { style: `stroke: var(--${colour})` },
    look !== "dots" && svg("path.stroke", { d: line }),
    dots.length > 0 && svg("path.points", { d: dots.map((at) => `M${at}h0`).join("") }),
  );
}

/** Of equally near points, the one drawn last. */
function nearest(allSeries, place, x, y) {
  let [found, reach] = [null, PLOT.reach];
  for (const series of allSeries) {
    for (const point of series.points) {
      const [px, py] = place(point);
      const distance = Math.hypot(px - x, py - y);
      if (distance <= reach) [found, reach] = [{ point, series }, distance];
    }
  }
  return found;
}
