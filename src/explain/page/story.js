// A recorded window of the trace, indexed for the viewer, and what each of its steps says in words.

/** The viewer's names for values: A to Z, then AA, AB and so on. */
const letters = (index) =>
  (index < 26 ? "" : letters(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));

/** Adds each step's predecessor in its frame, and each value's name and uses. */
function indexReplay({ steps, values, instructions, complete }) {
  Object.values(values).forEach((value, index) => Object.assign(value, { index, uses: [] }));
  const latest = new Map();
  steps.forEach((step, position) => {
    step.instruction = instructions[step.at];
    step.before = step.stage === "entry" ? null : latest.get(step.depth);
    latest.set(step.depth, step);
    for (const [index, reads] of step.operations) {
      const operation = step.instruction.operations[index];
      new Set(reads).forEach((id) => values[id].uses.push({ position, operation }));
    }
  });
  return { steps, values, instructions, complete };
}

const STAGES = {
  entry: "A function starts in a fresh frame, which holds only its arguments.",
  reader: "Reader phase: constants and fills drop at once.",
  op: "Op phase: arithmetic and loads issue, and the results that are due drop.",
  call: "Call phase: this frame waits unchanged while the callee runs.",
  resume: "The call returns.",
  pick: "Pick phase: a pick chooses one of two values.",
  writer: "Writer phase: stores, spills and a rescue take effect.",
  exit: "The exits are tested in order, and the first that is taken wins.",
};

const VERBS = {
  spill: ["copies", "away for later, since it cannot stay where it is"],
  rescue: ["keeps just", "and moves them to the front, before they fall off"],
  move: ["copies"],
  call: ["passes"],
};

/** Lines of text and chips. `chip(id)` draws a value. */
function story(step, chip, hasBelt) {
  const chips = (ids) => ids.map((id) => [" ", chip(id), " "]);
  const lines = step.stalls.map(([cause, cycles]) => [
    el("span.bad", `The machine stalls for ${plural(cycles, "cycle")}: ${cause}.`),
  ]);
  step.operations.forEach(([index, reads], order) => {
    const { text, kind } = step.instruction.operations[index];
    const [verb, rest] = VERBS[kind] ?? ["reads"];
    const isTaken = step.taken && order === step.operations.length - 1;
    lines.push([
      el(`code.op.${kind}`, text),
      reads.length > 0 && [` ${verb}`, chips(reads), rest],
      kind === "fill" && " brings a spilled value back",
      step.stage === "exit" && (isTaken ? " and is taken" : " and is not taken"),
    ]);
  });
  const held = new Set(step.operands);
  const lost = [...new Set(step.before?.operands)].filter((id) => id && !held.has(id));
  const isReplaced = step.stage === "writer" || step.stage === "exit";
  const arriving = !hasBelt ? "Written:" : isReplaced ? "The new belt:" : "Dropped on the front:";
  const leaving = !hasBelt ? "Overwritten:" : isReplaced ? "Left behind:" : "Fallen off the end:";
  lines.push([
    step.drops.length > 0 && el("span", arriving, chips(step.drops)),
    lost.length > 0 && el("span", leaving, chips(lost)),
  ]);
  return [el("strong", STAGES[step.stage]), lines.map((line) => el("div", line))];
}
