// Draws the page.

fill($("subtitle"), data.comparison, " ", data.ideal && "These are ideal cycles, with perfect memory and prediction.");
fill(
  $("notes"),
  data.notes.map((note) => el("p.notice", note)),
);
document.body.classList.toggle("paired", sides.length > 1);
drawVerdicts();
setUpViewer();
drawPipelines();
drawLosses();
drawTime();
drawHot();
drawValues();
finishPage(`${data.program} on ${sides.map((side) => side.machine).join(" and ")}`);
