// What the text and the pages of a source have in common.

export const overlaps = ([start, end], [from, to]) => start < to && from < end;

export const classOf = ({ kind, isCurrent }) => `is-${kind}${isCurrent ? " current" : ""}`;

/** Call `changed(index, isNear)` as each of the elements comes near the view, or leaves it. */
export function watch(elements, scroller, signal, changed) {
  const places = new Map(elements.map((element, index) => [element, index]));
  const tell = (entries) => {
    for (const { target, isIntersecting } of entries) changed(places.get(target), isIntersecting);
  };
  const observer = new IntersectionObserver(tell, { root: scroller, rootMargin: "50% 0px" });
  for (const element of elements) observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

/** Scroll the source alone, and not the window, so that what leads up to the words shows too. */
export function scrollToAll(scroller, elements) {
  const frame = scroller.getBoundingClientRect();
  const boxes = [...elements].map((element) => element.getBoundingClientRect());
  const left = Math.min(...boxes.map((box) => box.left));
  const spare = frame.width - (Math.max(...boxes.map((box) => box.right)) - left);
  scroller.scrollTop += boxes[0].top - frame.top - frame.height / 4;
  scroller.scrollLeft += left - frame.left - Math.max(8, spare / 2);
}

/** Remember what `load(key)` resolves to. A failure is tried again. */
export function cached(load) {
  const known = new Map();
  return (key) => {
    if (!known.has(key))
      known.set(
        key,
        load(key).catch((error) => (known.delete(key), Promise.reject(error))),
      );
    return known.get(key);
  };
}
