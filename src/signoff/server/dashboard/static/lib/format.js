// Figures and names in words.

import { queryOf, runPath } from "./api.js";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const number = (value) => WHOLE.format(value);
export const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
export const words = (name) => name.replaceAll("_", " ");
export const sentence = (name) => words(name).replace(/^./, (first) => first.toUpperCase());
export const dollars = (usd) => `$${usd.toFixed(usd && usd < 1 ? 4 : 2)}`;
export const asText = (value, indent) =>
  typeof value === "string" ? value : JSON.stringify(value, null, indent);

/** Only all is 100%, and only none is 0%. */
export function percent(part, whole) {
  if (!whole) return "–";
  const rounded = Math.round((100 * part) / whole);
  return `${part > 0 && part < whole ? Math.min(99, Math.max(1, rounded)) : Math.min(100, rounded)}%`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const [minutes, rest] = [Math.floor(Math.round(seconds) / 60), Math.round(seconds) % 60];
  return minutes < 60
    ? `${minutes} min ${rest} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function age(at) {
  const minutes = (Date.now() / 1000 - at) / 60;
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${Math.floor(minutes)} min ago`;
  return minutes < 48 * 60
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / 1440)} days ago`;
}

export const date = (at) => new Date(at * 1000).toLocaleString();

export function cost(spent) {
  const parts = [
    spent.usd > 0 && dollars(spent.usd),
    spent.tokens > 0 && counted(spent.tokens, "token"),
  ];
  return (spent.estimated ? "≈ " : "") + (parts.filter(Boolean).join(" · ") || "–");
}

export const runLink = (run, tab, query = {}) =>
  `#${runPath(run)}${tab ? `/${tab}` : ""}${queryOf(query)}`;
export const taskLink = (run, task, at) =>
  runLink(run, `tasks/${encodeURIComponent(task)}`, { at });
