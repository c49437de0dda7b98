// A source's text, as the run read it. Only the parts near the view are fetched.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cached, classOf, overlaps, scrollToAll, watch } from "./reader.js";

const CHARACTERS_A_LINE = 70;
const REGIONS = { hidden: "Hidden text, which a person does not see", ocr: "Read by OCR" };

export function textOf({ parts, places, regions }, { path, query, signal }, scroller) {
  const elements = parts.map(([start, end]) =>
    h(".part", { style: { "--lines": Math.ceil((end - start) / CHARACTERS_A_LINE) } }),
  );
  const near = new Set();
  let highlights = [];

  // The server counts code points, and a string here counts UTF-16 units.
  const characters = cached(async (index) => {
    const [start, end] = parts[index];
    return Array.from((await get(`${path}/text`, { ...query, start, end }, signal)).text);
  });

  async function draw(index) {
    const all = await characters(index);
    const [start, end] = parts[index];
    const marks = highlights.filter(({ span }) => overlaps(span, parts[index]));
    const special = regions.filter((region) => overlaps(region, parts[index]));
    const headings = new Map(places.filter(([at]) => start <= at && at < end));
    const edges = [
      ...marks.flatMap(({ span }) => span),
      ...special.flatMap((one) => one.slice(0, 2)),
    ];
    const inside = [...edges, ...headings.keys()].filter((at) => start < at && at < end);
    const cuts = [...new Set([start, ...inside, end])].sort((a, b) => a - b);
    const pieces = cuts.slice(1).map((to, place) => {
      const span = [cuts[place], to];
      const over = marks.filter((mark) => overlaps(mark.span, span));
      const mark = over.find((one) => one.isCurrent) ?? over.at(-1);
      const kind = special.find((region) => overlaps(region, span))?.[2];
      const words = all.slice(span[0] - start, to - start).join("");
      const text = kind ? h("span", { class: `in-${kind}`, title: REGIONS[kind] }, words) : words;
      return [
        headings.get(span[0]) && h("small.place", headings.get(span[0])),
        mark ? h("mark", { class: classOf(mark) }, text) : text,
      ];
    });
    elements[index].replaceChildren(h("div", pieces));
  }

  const drawOrSay = (index) =>
    draw(index).catch((error) => elements[index].replaceChildren(h("small.bad", error.message)));

  watch(elements, scroller, signal, (index, isNear) => {
    if (isNear && !near.has(index)) drawOrSay(index);
    near[isNear ? "add" : "delete"](index);
  });

  async function highlight(all, current) {
    highlights = all;
    const first = current ? parts.findIndex((part) => overlaps(part, current.span)) : 0;
    // The part above is drawn first, or it would push the quote away as it came.
    const wanted = new Set([...near, first - 1, first].filter((index) => index in parts));
    await Promise.all([...wanted].map(draw));
    const marks = elements[first]?.querySelectorAll(".current");
    if (marks?.length) scrollToAll(scroller, marks);
    else scroller.scrollTop = 0;
  }

  const element = h(".document");
  for (const part of elements) element.append(part);
  return { element, highlight };
}
