// A queue's workers, and what each holds.
/** @import {Job, Queue, Worker} from "./types.js" */
import { element, liveList, part, setText } from "./dom.js";
import { counted, duration, exact } from "./format.js";

const SHOWN_MAX = 100;

/** @type {Record<string, string | undefined>} */
const TONES = { busy: "good", silent: "bad", leaving: "warn" };

/** @param {Worker} worker */
const longestMs = ({ jobs }) => Math.max(0, ...jobs.map((job) => job.held_ms));

/** @param {Job} job */
const describe = (job) => `${job.message_id ?? "(no id)"}${job.attempt > 1 ? ` (try ${job.attempt})` : ""}`;

function createRow() {
  const state = element("span", "state");
  const kinds = ["clipped", "number", "code clipped quiet spare", "number"];
  const [name, held, jobs, longest] = kinds.map((kind) => element("td", kind));

  /** @param {Worker} worker */
  function update(worker) {
    state.dataset.tone = TONES[worker.state] ?? "idle";
    setText(state, worker.state);
    setText(name, worker.name);
    setText(held, `${exact(worker.held)} of ${exact(worker.credit)}`);
    setText(jobs, worker.jobs.map(describe).join(", "));
    setText(longest, worker.jobs.length ? duration(longestMs(worker)) : "");
  }
  return { node: element("tr", "", name, element("td", "", state), held, jobs, longest), update };
}

const showRows = liveList(part("worker-rows"), (_, index) => String(index), createRow);

/** @param {Queue} queue @param {Worker[]} workers */
export function showWorkers(queue, workers) {
  const own = workers.filter(({ queues }) => queues.includes(queue.name));
  const isCut = own.length > SHOWN_MAX;
  if (isCut) own.sort((a, b) => longestMs(b) - longestMs(a));
  showRows(own.slice(0, SHOWN_MAX));
  part("workers").hidden = own.length === 0;
  const note = `${exact(own.length)} connected · room for ${counted(queue.free_credit, "more job")}`;
  const cut = isCut ? ` · the ${SHOWN_MAX} slowest are shown` : "";
  setText(part("workers-note"), own.length ? note + cut : "None is connected.");
}
