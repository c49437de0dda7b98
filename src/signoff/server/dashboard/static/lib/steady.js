// News must not change what a click or a key is about to do.

const main = document.getElementById("main");
let pointer = null;
let isHolding = false;

const underPointer = () => pointer && document.elementFromPoint(pointer.x, pointer.y);

/** An element with `data-hold` is left as it is while the pointer is on it. */
export function isHeld(element) {
  const held = element.matches(":hover") && underPointer()?.closest("[data-hold]");
  if (!(held && element.contains(held))) return false;
  return (isHolding = true);
}

/** Make a change, and keep whatever the user is aiming at in its place in the window. */
export function steadily(change) {
  // The Review tab fills the window, which must not scroll.
  const target = document.body.matches(".reviewing") ? null : aimedAt();
  const top = target?.getBoundingClientRect().top;
  change();
  if (!(target?.isConnected && main.querySelector(".question, [data-hold]"))) return;
  const shift = target.getBoundingClientRect().top - top;
  if (Math.abs(shift) >= 1) makeUpFor(shift);
}

function aimedAt() {
  const pointed = underPointer()?.closest("a, button, .row, .question, [data-hold]");
  if (pointed && main.contains(pointed) && !pointed.closest(".pager")) return pointed;
  return [
    document.activeElement.closest(".question"),
    ...main.querySelectorAll("form.question"),
  ].find((question) => question && isInView(question));
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** By scrolling, with blank space added where the page would end too soon. */
function makeUpFor(shift) {
  const { style } = main.firstElementChild;
  const wanted = scrollY + shift - (parseFloat(style.paddingTop) || 0);
  style.paddingTop = `${Math.max(0, -wanted)}px`;
  style.minHeight = wanted > 0 ? `${wanted + innerHeight}px` : "";
  scrollTo(scrollX, Math.max(0, wanted));
}

function onPointer(event) {
  const isAway = event.type === "pointerleave" || event.pointerType === "touch";
  pointer = isAway ? null : { x: event.clientX, y: event.clientY };
  if (!isHolding || underPointer()?.closest("[data-hold]")) return;
  isHolding = false;
  dispatchEvent(new Event("released"));
}

// The second half of a double click, or a key that is held down, may land on what has just appeared.
function onClick(event) {
  if (
    event.detail < 2 ||
    !event.target.closest("form button, button[data-hold], [data-hold] button")
  )
    return;
  event.preventDefault();
  event.stopPropagation();
}

function onKey(event) {
  const presses = event.key === "Enter" ? ":not(textarea)" : event.key === " " && "button";
  if (event.repeat && presses && event.target.matches(presses)) event.preventDefault();
}

export function keepSteady() {
  for (const type of ["pointerover", "pointermove", "pointerleave"])
    document.documentElement.addEventListener(type, onPointer);
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}
