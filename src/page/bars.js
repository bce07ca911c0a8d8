// Charts made of plain boxes: bars, stacked bars, histograms and heat maps.

const percent = (share) => `${(100 * (share || 0)).toFixed(2)}%`;

/** Text over a bar that fills a share of its box. */
const meter = (share, text = format.share(share)) =>
  el("span.meter", { style: `--share: ${percent(share)}` }, text);

/** Each entry has a `name` and a `colour`, which is a custom property of the style sheet. */
function legend(entries) {
  const swatch = (colour) => el("i", { style: `background: var(--${colour})` });
  return el(
    "div.legend",
    entries.map(({ name, colour }) => el("span", swatch(colour), name)),
  );
}

/**
 * Rows have a `name`, a `note`, `parts` and perhaps a longer `title`.
 * A part has a `name`, a `colour` and a `size`.
 */
function stackedBars(rows, full = largest(rows.map(({ parts }) => sum(parts.map((p) => p.size))))) {
  const kinds = new Map();
  const bars = rows.map(({ name, title = name, note, parts }) => {
    const total = sum(parts.map((part) => part.size));
    const boxes = parts
      .filter((part) => part.size > 0)
      .map((part) => {
        kinds.set(part.name, part);
        const style = `width: ${percent(part.size / full)}; background: var(--${part.colour})`;
        const detail = parts.length > 1 ? `${part.name}: ${format.share(part.size / total)}` : note;
        return el("i", { style, ...tip(title, detail) });
      });
    return [el("span.name", { title }, name), el("span.bar", boxes), el("span.note", note)];
  });
  return el("div", el("div.bars", bars), kinds.size > 1 && legend([...kinds.values()]));
}

/** A column for each count, as a share of their sum. */
function histogram(counts, label) {
  const [total, tallest] = [sum(counts), largest(counts)];
  const every = Math.ceil(counts.length / 9);
  let before = 0;
  const columns = counts.map((count, index) => {
    before += count;
    const shares = [format.share(count / total), `${format.share(before / total)} up to here`];
    const bar = el("i", { style: `height: ${percent(count / tallest)}` });
    return el(
      "div",
      tip(label(index), ...shares),
      bar,
      !(index % every) && el("span", label(index)),
    );
  });
  return el("div.histogram", columns);
}

/** `value(row, column)` is a number, or null where there is none or the point `failed`. Darker is larger. */
function heatMap({ corner, rows, columns, value, failed, show }) {
  const cells = rows.map((_, row) => columns.map((_, column) => value(row, column)));
  const known = cells.flat().filter(isPresent);
  const [low, high] = [smallest(known), largest(known)];
  const cell = (row) => (number, column) => {
    if (number == null) return failed(row, column) ? el("td.bad", "failed") : el("td.muted", "–");
    const heat = (number - low) / (high - low) || 0;
    return el(heat > 0.6 ? "td.hot" : "td", { style: `--heat: ${percent(heat)}` }, show(number));
  };
  const head = el(
    "tr",
    el("th.corner", corner),
    columns.map((name) => el("th", name)),
  );
  const body = rows.map((name, row) => el("tr", el("th", name), cells[row].map(cell(row))));
  return el("div.scroll", el("table.heat", el("thead", head), el("tbody", body)));
}
