// The keyboard's short cuts. Everything is also within reach of Tab.
import { part } from "./dom.js";

/** @param {number} step */
function move(step) {
  const stops = [...document.querySelectorAll("button.stop:enabled, a.stop")].filter((stop) => stop.getClientRects().length);
  const next = stops[stops.findIndex((stop) => stop === document.activeElement) + step];
  if (next instanceof HTMLElement) next.focus();
}

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  s: () => part("scan-button").click(),
  "/": () => part("filter").focus(),
};

document.addEventListener("keydown", (event) => {
  const act = KEYS[event.key];
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  const isAway = part("console").hidden || document.querySelector("dialog[open]");
  if (!act || isTyping || isAway || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || event.key !== "s") act();
});
