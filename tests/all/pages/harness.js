// Runs before a page's own scripts. Tests act on the page as a reader does, through its elements.

const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(`fetched ${event.blockedURI}`));

const one = (selector) => document.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const texts = (selector, root) => all(selector, root).map((node) => node.textContent);
const cells = (selector) => all(`${selector} tbody tr`).map((row) => texts("th, td", row));
const click = (selector, text) =>
  all(selector)
    .find((node) => node.textContent === text)
    .click();
const press = (key, shiftKey = false) =>
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));

function enter(control, value) {
  control.value = value;
  ["input", "change"].forEach((type) => control.dispatchEvent(new Event(type)));
}

/** Replaces the page by the outcome, as JSON that needs no escaping in HTML. */
function runTest(test) {
  let result = null;
  try {
    result = test();
  } catch (error) {
    errors.push(error.stack);
  }
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) errors.push(`${scrollWidth} pixels wide in ${clientWidth}`);
  if (one("img")) errors.push("a name became markup");
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const output = document.createElement("output");
  output.textContent = JSON.stringify({ errors, result }).replace(/[<>&\u00a0]/g, escape);
  document.documentElement.replaceChildren(output);
}
