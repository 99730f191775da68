// The last few minutes of each queue, as this tab saw them.
/** @import {Queue, Status} from "./types.js" */

/**
 * @typedef {Pick<Queue, "ready" | "running" | "waiting" | "dead" | "totals"> & {ms: number}} Sample
 */

const KEPT_MS = 300000;

/** @type {Map<string, Sample[]>} */
let byQueue = new Map();

/** @param {string} queue */
export function samplesOf(queue) {
  return byQueue.get(queue) ?? [];
}

/** @param {Status} status */
export function record(status) {
  const ms = Date.parse(status.now);
  byQueue = new Map(
    status.queues.map((queue) => {
      const earlier = samplesOf(queue.name).filter((sample) => sample.ms < ms && ms - sample.ms <= KEPT_MS);
      const { ready, running, waiting, dead, totals } = queue;
      return [queue.name, [...earlier, { ms, ready, running, waiting, dead, totals }]];
    }),
  );
}
