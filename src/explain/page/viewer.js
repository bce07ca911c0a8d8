// The belt viewer. It draws recorded snapshots, and computes no state of its own.

const PHASES = ["reader", "op", "call", "pick", "writer"];
const PHASE_OF_STAGE = { resume: "call", exit: "writer" };
const PLAY_MILLISECONDS = 900;
/** Successive values get hues that lie far apart. */
const GOLDEN_ANGLE = 137.5;

const viewer = { side: null, replay: null, position: 0, selected: null, timer: null };

/** A small chip stands in a sentence. */
function chip(id, isSmall = true) {
  const { index, content, uses } = viewer.replay.values[id];
  const step = viewer.replay.steps[viewer.position];
  const isRead = step.operations.some(([, reads]) => reads.includes(id));
  const isSpent = !uses.some((use) => use.position >= viewer.position);
  const looks = isSmall ? ["small"] : [isRead && "read", isSpent && "spent"];
  const attributes = {
    "data-id": id,
    "aria-pressed": String(id === viewer.selected),
    style: `--hue: ${(210 + index * GOLDEN_ANGLE) % 360}`,
    title: content,
    onclick: () => {
      viewer.selected = id === viewer.selected ? null : id;
      drawStep();
    },
  };
  const selector = ["button", "chip", ...looks.filter(Boolean)].join(".");
  return el(selector, attributes, el("b", letters(index)), !isSmall && el("span", content ?? "…"));
}

const slot = (id, caption) =>
  el("div.slot", el("div", id ? chip(id, false) : null), el("span", caption));
const orNothing = (items, text) => (items.length ? items : el("span.muted", text));
const placeOf = ({ function: name, label, index }) => `${name} $${label}+${index}`;

function drawPhases(step) {
  const current = PHASE_OF_STAGE[step.stage] ?? step.stage;
  const acting = (step.stage === "resume" ? step.before : step)?.operations.map(([index]) => index);
  const column = (phase) =>
    el(
      phase === current ? "div.current" : "div",
      el("span.label", phase),
      step.instruction.operations.map(
        ({ text, kind, place, ...operation }, index) =>
          operation.phase === phase &&
          el(`code.op.${kind}${acting?.includes(index) ? ".acting" : ""}`, { title: place }, text),
      ),
    );
  fill($("phases"), PHASES.map(column));
}

function selection() {
  const { steps, values, instructions } = viewer.replay;
  if (!viewer.selected) return el("span.muted", "Choose a value to see its producer and its uses.");
  const { content, producer, born, uses } = values[viewer.selected];
  const event = (verb, position, operation) =>
    el(
      "div",
      `${verb} `,
      operation && [el("code", operation.text), operation.place && ` (${operation.place})`],
      position != null && [
        " in ",
        el("button.link", { onclick: () => goTo(position) }, `cycle ${steps[position].cycle}`),
      ],
      position == null && " before this window",
    );
  const maker = producer && instructions[producer[0]].operations[producer[1]];
  return [
    el("div", chip(viewer.selected), content && ` = ${content}`),
    event(maker ? "Made by" : "Passed as an argument", born, maker),
    orNothing(
      uses.map((use) => event("Read by", use.position, use.operation)),
      "No read in this window.",
    ),
  ];
}

function drawStep() {
  const { side, replay, position } = viewer;
  const step = replay.steps[position];
  const prefix = side.has_belt ? "b" : "r";
  const flight = ([id, due]) => slot(id, `drops in ${due}`);
  const callers = step.callers.map((at) => el("div.muted", placeOf(replay.instructions[at])));
  const hidden = step.depth - callers.length;

  drawPhases(step);
  fill(
    $("belt"),
    step.operands.map((id, index) => slot(id, prefix + index)),
  );
  fill($("story"), story(step, chip, side.has_belt));
  fill($("flights"), orNothing(step.flights.map(flight), "No result is on its way."));
  fill(
    $("storage"),
    orNothing(
      step.storage.map(([at, id]) => slot(id, at)),
      "Nothing is spilled.",
    ),
  );
  fill(
    $("frames"),
    el("div", placeOf(step.instruction)),
    callers,
    hidden > 0 && el("div.muted", `and ${hidden} more`),
  );
  fill($("selection"), selection());
  fill($("clock"), `cycle ${format.count(step.cycle)}`);
  $("position").value = position;
  $("previous").disabled = $("previous-instruction").disabled = position === 0;
  $("next").disabled = $("next-instruction").disabled = position === replay.steps.length - 1;
}

function goTo(position) {
  const last = viewer.replay.steps.length - 1;
  const from = viewer.position;
  viewer.position = Math.max(0, Math.min(position, last));
  if (viewer.position === last) play(false);
  if (Math.abs(viewer.position - from) === 1) animated($("player"), drawStep);
  else drawStep();
}

/** To the first step of the next or the previous instruction. */
function skip(direction) {
  const { steps } = viewer.replay;
  const starts = (index) => steps[index].cycle !== steps[index - 1].cycle;
  let position = viewer.position + direction;
  while (position > 0 && position < steps.length && !starts(position)) position += direction;
  goTo(position);
}

function play(isOn) {
  clearInterval(viewer.timer);
  viewer.timer = isOn ? setInterval(() => goTo(viewer.position + 1), PLAY_MILLISECONDS) : null;
  $("play").textContent = isOn ? "Pause" : "Play";
}

function showSide(side) {
  const position = side.replay.shows_stop ? side.replay.steps.length - 1 : 0;
  Object.assign(viewer, { side, replay: indexReplay(side.replay), position, selected: null });
  play(false);
  $("about-belt").hidden = !side.has_belt;
  $("about-registers").hidden = side.has_belt;
  $("belt").classList.toggle("moving", side.has_belt);
  $("pale").textContent = side.replay.complete
    ? "never read again"
    : "not read again in this window";
  $("position").max = side.replay.steps.length - 1;
  drawStep();
}

/** The arrows work whenever the viewer is in sight, unless a control wants them. */
function onKey(event) {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const { top, bottom } = $("player").getBoundingClientRect();
  const isTaken =
    event.target.matches?.("input, select") || event.altKey || event.ctrlKey || event.metaKey;
  if (!direction || isTaken || bottom < 0 || top > innerHeight) return;
  event.preventDefault();
  if (event.shiftKey) skip(direction);
  else goTo(viewer.position + direction);
}

function setUpViewer() {
  $("viewer").hidden = !sides.some((side) => side.replay);
  const recorded = sides.filter((side) => side.replay?.steps.length > 0);
  $("player").hidden = !recorded.length;
  $("no-steps").hidden = recorded.length > 0;
  if (!recorded.length) return;
  const names = recorded.map((side) => side.machine);
  fill(
    $("viewer-machine"),
    menu("Machine", names, 0, (index) => showSide(recorded[index])),
  );
  $("viewer-machine").hidden = sides.length === 1;
  $("previous-instruction").onclick = () => skip(-1);
  $("previous").onclick = () => goTo(viewer.position - 1);
  $("next").onclick = () => goTo(viewer.position + 1);
  $("next-instruction").onclick = () => skip(1);
  $("play").onclick = () => play(!viewer.timer);
  $("position").oninput = (event) => goTo(event.target.valueAsNumber);
  addEventListener("keydown", onKey);
  showSide(recorded[0]);
}
