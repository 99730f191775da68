// A letter's tries: to scale on a strip, then one by one.
/** @import {Try} from "./types.js" */
import { element } from "./dom.js";
import { duration, moment, stored } from "./format.js";

/** @param {Try} attempt */
const startOf = (attempt) => Date.parse(attempt.time);

/** @param {Try} attempt */
const endOf = (attempt) => startOf(attempt) + Number(attempt.duration_ms);

/** @param {Try[]} tries */
function strip(tries) {
  const firstMs = startOf(tries[0]);
  const spanMs = Math.max(1, endOf(tries[tries.length - 1]) - firstMs);
  const marks = tries.map((attempt) => {
    const mark = element("i");
    mark.title = `Try ${attempt.attempt}`;
    mark.style.setProperty("--start", String((startOf(attempt) - firstMs) / spanMs));
    mark.style.setProperty("--length", String(attempt.duration_ms / spanMs));
    return mark;
  });
  const ends = [moment(tries[0].time), `${duration(spanMs)} later`].map((text) => element("span", "", text));
  return element("div", "", element("div", "strip", ...marks), element("div", "axis", ...ends));
}

/** @param {Try} attempt @param {number} index @param {Try[]} tries */
function step(attempt, index, tries) {
  const before = tries[index - 1];
  const waitMs = before?.attempt === attempt.attempt - 1 ? startOf(attempt) - endOf(before) : NaN;
  const words = [
    attempt.duration_ms >= 0 && `after ${duration(attempt.duration_ms)}`,
    attempt.worker && `on ${stored(attempt.worker)}`,
  ];
  const when = waitMs >= 0 ? `waited ${duration(waitMs)} · ${moment(attempt.time).slice(11)}` : moment(attempt.time);
  return element(
    "li",
    "",
    element("span", "ordinal", stored(attempt.attempt)),
    element("span", "", element("b", "", stored(attempt.outcome)), ` ${words.filter(Boolean).join(" ")}`),
    element("span", "quiet", when),
    Boolean(attempt.error) && element("span", "code quiet", stored(attempt.error)),
  );
}

/** The history is a header, so it may be anything. @param {unknown} history */
export function timeline(history) {
  if (!Array.isArray(history)) return element("pre", "", stored(history));
  if (history.length === 0) return element("p", "quiet", "No tries were recorded.");
  const hasScale = history.length > 1 && history.every((attempt) => Number.isFinite(endOf(attempt)));
  return element("div", "", hasScale && strip(history), element("ol", "tries", ...history.map(step)));
}
