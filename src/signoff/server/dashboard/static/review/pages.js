// The real pages of a PDF or a scan, with boxes over the words. Only those near the view are drawn.

import { get, getBlob } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { cached, classOf, overlaps, scrollToAll, watch } from "./reader.js";

/** A page that is only scrolled past is not asked for. */
const PATIENCE_MS = 60;

export function pagesOf({ pages }, { path, query, signal }, scroller) {
  const elements = pages.map(({ width, height }, index) =>
    h(
      ".page",
      { style: { "aspect-ratio": `${width} / ${height}` } },
      h(".drawing"),
      h(".boxes"),
      h("small.folio", `${index + 1} of ${pages.length}`),
    ),
  );
  const near = new Set();
  let highlights = [];

  const picture = cached((index) => getBlob(`${path}/pages/${index + 1}`, query, signal));
  const words = cached((index) => get(`${path}/pages/${index + 1}/words`, query, signal));

  // A canvas, since the content policy lets no picture load from a blob.
  async function drawPicture(index) {
    const resizeWidth = Math.round(elements[index].clientWidth * devicePixelRatio);
    if (!resizeWidth || elements[index].querySelector("canvas")?.width === resizeWidth) return;
    const blob = await picture(index);
    const bitmap = await createImageBitmap(blob, { resizeWidth, resizeQuality: "high" });
    if (!near.has(index)) return bitmap.close();
    const { width, height } = bitmap;
    const canvas = h("canvas", { width, height, role: "img", "aria-label": `Page ${index + 1}` });
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
    // A fax's pixels are not square, and a photo's size is not known before.
    const { clientWidth, clientHeight, style } = elements[index];
    if (Math.abs((clientWidth * height) / width - clientHeight) > 2)
      style.aspectRatio = `${width} / ${height}`;
    elements[index].firstChild.replaceChildren(canvas);
  }

  async function drawBoxes(index) {
    const { span } = pages[index];
    const on = () => highlights.filter((one) => span && overlaps(one.span, span));
    const placed = on().length ? (await words(index)).words : [];
    const boxes = on().map((one) =>
      asLines(placed.filter((word) => overlaps(word, one.span))).map((line) => box(one, line)),
    );
    update(elements[index].querySelector(".boxes"), boxes);
  }

  function draw(index) {
    if (!near.has(index)) return;
    Promise.all([drawPicture(index), drawBoxes(index)]).catch((error) =>
      elements[index].firstChild.replaceChildren(h("p.failed", error.message)),
    );
  }

  watch(elements, scroller, signal, (index, isNear) => {
    near[isNear ? "add" : "delete"](index);
    if (isNear) setTimeout(draw, PATIENCE_MS, index);
    else elements[index].firstChild.replaceChildren();
  });

  /** False if the current words are on no page, as hidden text and attachments are. */
  async function highlight(all, current) {
    highlights = all;
    const first = pages.findIndex(({ span }) => current && span && overlaps(span, current.span));
    if (current && first < 0) return false;
    for (const stale of element.querySelectorAll(".boxes:not(:empty)")) stale.replaceChildren();
    if (!current) scroller.scrollTop = 0;
    else if (!near.has(first)) scrollToAll(scroller, [elements[first]]);
    await Promise.all([...new Set([first, ...near])].filter((index) => index >= 0).map(drawBoxes));
    const marks = elements[first]?.querySelectorAll(".current") ?? [];
    if (marks.length) scrollToAll(scroller, marks);
    return marks.length > 0 || !current;
  }

  const element = h(".pages");
  const sizes = new ResizeObserver(() => near.forEach(draw));
  sizes.observe(element);
  signal.addEventListener("abort", () => sizes.disconnect());
  for (const page of elements) element.append(page);
  return { element, highlight };
}

/** Join the boxes of words that follow each other on a line. */
function asLines(words) {
  const lines = [];
  for (const [, , left, top, right, bottom] of words) {
    const last = lines.at(-1);
    const middle = (top + bottom) / 2;
    const follows = last && last[1] < middle && middle < last[3] && last[0] <= left;
    if (follows && left - last[2] < 2 * (bottom - top))
      last.splice(
        1,
        3,
        Math.min(last[1], top),
        Math.max(last[2], right),
        Math.max(last[3], bottom),
      );
    else lines.push([left, top, right, bottom]);
  }
  return lines;
}

function box(highlight, [left, top, right, bottom]) {
  const shares = Object.entries({ left, top, width: right - left, height: bottom - top });
  const style = Object.fromEntries(shares.map(([name, share]) => [name, `${100 * share}%`]));
  return h("mark", { class: classOf(highlight), style });
}
