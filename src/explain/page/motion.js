// Animates the values from where they were drawn to where they are drawn now.

const MOTION = { duration: 380, easing: "ease-in-out" };

/** Calls `redraw`, and moves the chips of `stage` that it replaced. */
function animated(stage, redraw) {
  const measure = () => {
    const origin = stage.getBoundingClientRect();
    return [...stage.querySelectorAll(".slot .chip")].map((node) => {
      const { x, y, width } = node.getBoundingClientRect();
      const onBelt = node.closest(".belt") != null;
      return { node, id: node.dataset.id, x: x - origin.x, y: y - origin.y, width, onBelt };
    });
  };
  stage.querySelectorAll(":scope > .chip").forEach((falling) => falling.remove());
  const before = measure();
  redraw();
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;

  const after = measure();
  const same = (chip) => (other) => other.id === chip.id && other.onBelt === chip.onBelt;
  for (const chip of after) {
    const from = before.find(same(chip)) ?? before.find(({ id }) => id === chip.id);
    // In the scratchpad or in flight a value keeps still, even if the text above it has grown.
    if (from && !from.onBelt && !chip.onBelt) continue;
    const start = from
      ? { translate: `${from.x - chip.x}px ${from.y - chip.y}px` }
      : { translate: "0 -3rem", opacity: 0 };
    chip.node.animate([start, {}], MOTION);
  }
  for (const { node, x, y, width } of before.filter(
    (old) => old.onBelt && !after.some(same(old)),
  )) {
    node.style.cssText += `position: absolute; left: ${x}px; top: ${y}px; width: ${width}px`;
    stage.append(node);
    const fallen = { translate: "2rem 3rem", rotate: "25deg", opacity: 0 };
    node.animate([{}, fallen], MOTION).onfinish = () => node.remove();
  }
}
