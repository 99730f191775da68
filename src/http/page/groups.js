// A scan's groups, largest first.
/** @import {Group} from "./types.js" */
/** @import {Scan} from "./scan.js" */
import { actionButtons } from "./actions.js";
import { now } from "./api.js";
import { histogram } from "./chart.js";
import { button, element, setText } from "./dom.js";
import { age, exact, moment } from "./format.js";
import { showListing } from "./listing.js";

const PAGE_SIZE = 25;

/** @param {Group} group */
function titleOf({ cause, value }) {
  return cause ?? (value === null ? "(no such header)" : value || "(empty)");
}

/** @param {Scan} scan @param {Group} group */
function createRow(scan, group) {
  const target = scan.target(group, titleOf(group));
  const [count, last, share] = [element("b"), element("span", "quiet"), element("i")];
  const letters = element("div", "letters");
  const actions = element("div", "actions", ...(target ? actionButtons(target) : []));
  const title = button(titleOf(group), "cause code stop", () => unfold(letters.hidden));
  const facts = [group.reason && element("span", "tag", group.reason), group.id && element("span", "code", group.id)];
  const node = element(
    "li",
    "group",
    element("div", "amount", count, element("span", "share", share)),
    element("div", "what", title, element("div", "facts quiet", ...facts.filter((fact) => fact instanceof Node))),
    element("div", "history", histogram(group.histogram), last),
    actions,
    letters,
  );
  let control = new AbortController();
  let listedCount = 0;

  /** @param {boolean} isOpen */
  function unfold(isOpen) {
    letters.hidden = !isOpen;
    title.ariaExpanded = String(isOpen);
    control.abort();
    if (!isOpen || !target || (listedCount === scan.left(group) && letters.querySelector("table"))) return;
    listedCount = scan.left(group);
    showListing(letters, target, (control = new AbortController()));
  }

  function update() {
    const left = scan.left(group);
    setText(count, exact(left));
    setText(last, group.last ? `last ${age(group.last, now())} ago` : "time unknown");
    share.style.setProperty("--share", String(left / scan.found.count));
    node.classList.toggle("emptied", left === 0);
    title.disabled = !target || left === 0;
    if (!letters.hidden && left !== listedCount) unfold(false);
  }

  title.title = group.error ? `For example: ${group.error}` : "";
  last.title = `From ${moment(group.first)} to ${moment(group.last)}`;
  unfold(false);
  return { node, update };
}

/** @param {Scan} scan */
export function groupsView(scan) {
  const { groups } = scan.found;
  const list = element("ul", "groups");
  const more = button("", "plain more", addPage);
  /** @type {ReturnType<typeof createRow>[]} */
  const rows = [];

  function update() {
    list.classList.toggle("uncertain", scan.isUncertain);
    for (const row of rows) row.update();
  }

  function addPage() {
    rows.push(...groups.slice(rows.length, rows.length + PAGE_SIZE).map((group) => createRow(scan, group)));
    list.append(...rows.slice(list.children.length).map(({ node }) => node));
    setText(more, `Show more of the other ${exact(groups.length - rows.length)} groups`);
    more.hidden = rows.length === groups.length;
    update();
  }

  addPage();
  return { node: element("div", "", list, more), update };
}
