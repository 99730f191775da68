// One letter in full, in the drawer.
/** @import {Shown, Target} from "./types.js" */
import { actionButtons } from "./actions.js";
import { button, element, part, setText } from "./dom.js";
import { dump, indented, moment, size, stored } from "./format.js";
import { watch } from "./progress.js";
import { timeline } from "./timeline.js";

const drawer = part("letter", HTMLDialogElement);
let control = new AbortController();

/** @param {string} title @param {Node} content @param {(Node | string | false)[]} beside */
function section(title, content, ...beside) {
  const note = element("span", "quiet", ...beside);
  return element("section", "", element("header", "", element("h3", "", title), note), content);
}

/** @param {Record<string, unknown>} values */
function pairs(values) {
  const cells = Object.entries(values).flatMap(([name, value]) => [
    element("dt", "", name),
    element("dd", "code", stored(value)),
  ]);
  return cells.length ? element("dl", "pairs", ...cells) : element("p", "quiet", "None.");
}

/** @param {Shown} shown */
function body({ letter, size: bytes, is_cut }) {
  const raw = typeof letter.body === "string" ? letter.body : dump(letter.body.base64);
  const tidy = typeof letter.body === "string" ? indented(raw) : null;
  const text = element("pre", typeof letter.body === "string" ? "" : "binary", tidy ?? raw);
  const toggle = button("Raw", "plain", () => {
    toggle.ariaPressed = String(toggle.ariaPressed !== "true");
    setText(text, toggle.ariaPressed === "true" ? raw : (tidy ?? raw));
  });
  toggle.ariaPressed = "false";
  const note = size(bytes) + (is_cut ? "; this is its start, and an export has all of it" : "");
  return section("Body", text, note, tidy !== null && toggle);
}

/** @param {Shown} shown */
function describe(shown) {
  const { letter } = shown;
  const facts = {
    Died: moment(stored(letter.dead_at)),
    Reason: letter.reason,
    Exchange: letter.exchange || "(default)",
    "Routing key": letter.routing_key,
    Redrives: letter.redrives,
  };
  return [
    shown.count > 1 && element("p", "bad", `${shown.count} letters have this id; this is the last in the queue.`),
    element("pre", "error", stored(letter.error) || "No error was given."),
    pairs(facts),
    section("Tries", timeline(letter.history), String(letter.attempts)),
    body(shown),
    section("Headers", pairs(letter.headers_base64 ? { "(in base64)": letter.headers_base64 } : (letter.headers ?? {}))),
    section("Properties", pairs(letter.properties)),
  ];
}

/** @param {Target} group the one that the letter is in @param {string} id */
export async function openLetter(group, id) {
  const content = element("div");
  control = new AbortController();
  setText(part("letter-title"), id);
  part("letter-actions").replaceChildren();
  part("letter-content").replaceChildren(content);
  drawer.showModal();

  /** @type {Shown | undefined} */
  const shown = await watch(content, "show", { queue: group.queue, id }, control);
  if (!shown) return;
  const target = { ...group, select: { ...group.select, id: [id] }, subject: id, count: () => shown.count };
  part("letter-actions").replaceChildren(...actionButtons(target));
  content.replaceWith(element("div", "sheet", ...describe(shown)));
}

drawer.addEventListener("close", () => drawer.open || control.abort());
drawer.addEventListener("mousedown", (event) => event.target === drawer && drawer.close());
