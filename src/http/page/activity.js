// The queue's redrives, purges and exports, whoever started them.
/** @import {Operation} from "./types.js" */
import { cancel, now } from "./api.js";
import { keyOf } from "./depth.js";
import { button, element, liveList, messageOf, part, setText } from "./dom.js";
import { age, counted, exact, selected } from "./format.js";
import { progressBar } from "./progress.js";

const ENDED_SHOWN = 3;

/** @type {Record<string, [string, string]>} */
const WORDS = { redrive: ["Redriving", "Redrove"], purge: ["Purging", "Purged"], export: ["Exporting", "Exported"] };

/** @param {Operation} operation */
function headline({ verb, state, moved }) {
  if (state === "running") return WORDS[verb][0];
  const ending = { done: "", failed: ", then stopped", cancelled: ", then cancelled" }[state];
  return `${WORDS[verb][1]} ${counted(moved, "letter")}${ending}`;
}

/** @param {Operation} operation */
function terms({ request }) {
  const chosen = Object.entries(request.select ?? {}).filter(([name]) => name !== "since" && name !== "until");
  return [
    selected(Object.fromEntries(chosen)) || "all causes",
    request.canary && `${exact(request.canary)} first`,
    request.rate && `${exact(request.rate)}/s`,
  ];
}

/** @param {Operation} first */
function createRow(first) {
  const title = element("b");
  const details = element("span", "quiet");
  const problem = element("p", "bad");
  const bar = progressBar();
  const needs = first.by.includes("(read-only token") ? "" : "writes";
  const stop = button("Cancel", needs, () => cancel(first).catch((error) => setText(problem, messageOf(error))));
  const node = element("li", "", element("p", "", title, details), stop, bar.node, problem);
  title.role = "status";

  /** @param {Operation} operation */
  function update(operation) {
    const when = `${age(operation.ended ?? operation.started, now())} ago`;
    node.dataset.state = operation.state;
    stop.hidden = bar.node.hidden = operation.state !== "running";
    setText(title, headline(operation));
    setText(details, [...terms(operation), `by ${operation.by}`, when].filter(Boolean).join(" · "));
    if (operation.state === "running") bar.update(operation);
    else setText(problem, operation.error ?? "");
  }
  return { node, update };
}

const showRows = liveList(part("operations"), keyOf, createRow);

/** @param {string} queue @param {Operation[]} operations oldest first */
export function showActivity(queue, operations) {
  const own = operations.filter(({ verb, request }) => verb in WORDS && request.queue === queue && !request.dry_run);
  const shown = own.reverse().filter(({ state }, index) => state === "running" || index < ENDED_SHOWN);
  part("activity").hidden = shown.length === 0;
  showRows(shown);
}
