// One block's schedule as a grid of slots by instructions, with its spills and rescues.

function scheduleGrid(side, block) {
  const inSlot = (row, slot) => row.cells.filter((cell) => cell.slot === slot);
  // Slots that the block never fills get no column.
  const groups = side.slots
    .map(([slot, count]) => ({
      slot,
      count,
      used: largest(block.rows.map((r) => inSlot(r, slot).length)),
    }))
    .filter(({ used }) => used > 0);
  const stallsOf = (row) => sum(row.stalls.map(([, cycles]) => cycles));
  const hasStalls = block.rows.some(stallsOf);

  const operation = (cell, index) => {
    const tag = index ? "td" : "td.first";
    if (!cell) return el(tag);
    const details = [cell.place, cell.note].filter(isPresent);
    return el(tag, el(`code.op.${cell.kind}`, tip(cell.text, ...details), cell.text));
  };
  const line = (row, index) => {
    const causes = row.stalls.map(([cause, cycles]) => `${cause}: ${format.count(cycles)}`);
    const stalls = meter(stallsOf(row) / block.cycles, format.count(stallsOf(row)));
    return el(
      "tr",
      el("td.number.muted", index),
      el("td.number", format.count(row.issued)),
      hasStalls &&
        (causes.length ? el("td.number.stalls", tip("Stalls", ...causes), stalls) : el("td")),
      el("td.number", meter(row.live / side.operands, row.live)),
      groups.map(({ slot, used }) => range(used).map((k) => operation(inSlot(row, slot)[k], k))),
    );
  };
  const head = el(
    "tr",
    ["", "issued", hasStalls && "stalls", "live"]
      .filter(isPresent)
      .map((name) => el("th.number", name)),
    groups.map(({ slot, used, count }) =>
      el("th.first", { colspan: used }, slot ? `${slot}, ${used} of ${count}` : "operation"),
    ),
  );
  return el(
    "div.scroll",
    el("table.schedule", el("thead", head), el("tbody", block.rows.map(line))),
  );
}

function copiesTable(copies) {
  const prose = (name, value) => ({ name, value, show: (copy) => el("span.prose", value(copy)) });
  return dataTable(
    [
      { name: "row", unit: "count", value: (copy) => copy.instruction },
      { name: "operation", value: (copy) => copy.kind },
      { name: "times", unit: "count", value: (copy) => copy.count },
      prose("values", (copy) => copy.values.join(", ")),
      prose("reason", (copy) => copy.reason),
    ],
    copies,
    { page: 12 },
  );
}

/** Its grid is drawn when it is first opened. */
function blockCard(side, block, isOpen) {
  const facts = [
    `${format.share(block.cycles / cyclesOf(side))} of the cycles`,
    `entered ${plural(block.entries, "time")}`,
    block.limited_by &&
      `${plural(block.instructions, "instruction")} against this region's bound of ` +
        `${format.count(block.bound)}, set by ${block.limited_by}`,
  ];
  const summary = el(
    "summary",
    `$${block.label} `,
    el("span.muted", facts.filter(Boolean).join(" · ")),
  );
  const content = el("div");
  const draw = () =>
    fill(
      content,
      block.schedule && el("p", `Loop: ${block.schedule}.`),
      scheduleGrid(side, block),
      block.omitted > 0 &&
        el("p.hint", `Not shown: ${plural(block.omitted, "later instruction")}.`),
      block.copies.length > 0 && [el("h4", "Spills, rescues and moves"), copiesTable(block.copies)],
    );
  if (isOpen) draw();
  const ontoggle = () => content.firstChild ?? draw();
  return el("details.card", { open: isOpen && "", ontoggle }, summary, content);
}
