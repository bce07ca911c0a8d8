// How the counts change as the run goes on.

function timeCard(side) {
  const share = (part) => (row) => part(row) / row.cycles;
  const causes = Object.keys(side.totals.stalls).filter((cause) => side.totals.stalls[cause] > 0);
  const line = (name, colour, value) => ({
    name,
    colour,
    look: "line",
    points: side.intervals.map((row) => ({ x: row.first_cycle, y: value(row) })),
  });
  const chart = (title, unit, series) => {
    const describe = ({ x, y }, { name }) => [`from cycle ${format.count(x)}`, `${name}: ${format[unit](y)}`];
    const drawn = plot({ x: { name: "cycle" }, y: { name: title }, series, describe });
    return card(titled(title, side), drawn, series.length > 1 && legend(series));
  };
  const work = line("operations per cycle", "blue", share((row) => row.operations));
  const stalls = causes.map((cause) => line(cause, cause, share((row) => row.stalls[cause])));
  return el(
    "div.columns.wide",
    chart("Operations per cycle", "ratio", [work]),
    stalls.length > 0 && chart("Share of the cycles stalled", "share", stalls),
  );
}

function drawTime() {
  const timed = sides.filter((side) => side.intervals.length > 1);
  $("time").hidden = !timed.length;
  fill($("time-charts"), timed.map(timeCard));
}
