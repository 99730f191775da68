// What one scan found, less what this tab has moved since.
/** @import {Group, Groups, Operation, Selection, Span, Target} from "./types.js" */
import { keyOf } from "./depth.js";

export class Scan {
  /** @type {Map<string, {group: Group | null, operation: Operation}>} */
  #moves = new Map();

  /** @param {string} queue @param {string} by @param {Selection} filter @param {Groups} found @param {string} time */
  constructor(queue, by, filter, found, time) {
    this.queue = queue;
    this.by = by;
    this.filter = filter;
    this.found = found;
    this.time = time;
  }

  /** @param {Operation[]} operations */
  follow(operations) {
    for (const operation of operations) {
      const move = this.#moves.get(keyOf(operation));
      if (move) move.operation = operation;
    }
  }

  get isMoving() {
    return [...this.#moves.values()].some(({ operation }) => operation.state === "running");
  }

  /** A move of everything that stopped midway does not tell which groups it took from. */
  get isUncertain() {
    return this.left(null) > 0 && [...this.#moves.values()].some(({ group, operation }) => !group && operation.moved);
  }

  /** @param {Group | null} group null for all @returns {number} */
  left(group) {
    if (group && this.left(null) === 0) return 0;
    const moves = [...this.#moves.values()].filter((move) => !group || move.group === group);
    return Math.max(0, moves.reduce((left, { operation }) => left - operation.moved, (group ?? this.found).count));
  }

  /** Null if no term can select the group. @param {Group} group @returns {Selection | null} */
  #termsOf({ id, value, others }) {
    if (id) return { group: [id] };
    if (others || typeof value !== "string" || (!value && this.by === "reason")) return null;
    if (this.by.startsWith("header:")) return { header: [`${this.by.slice("header:".length)}=${value}`] };
    return { [this.by]: [value] };
  }

  /**
   * Keeps an action from reaching letters that died after the scan, which nobody has seen.
   * Letters with no time of death would meet no such term.
   * @param {Span} span
   * @param {Group[]} groups
   * @returns {Selection}
   */
  #timesOf({ count, first, last }, groups) {
    const timed = groups.flatMap(({ histogram }) => histogram).reduce((sum, part) => sum + part, 0);
    if (timed < count || !first || !last) return {};
    return this.filter.since ? { since: [first], until: [last] } : { until: [last] };
  }

  /** @param {Group | null} group null for all @param {string} subject @returns {Target | null} */
  target(group, subject) {
    const terms = group ? this.#termsOf(group) : {};
    const times = this.#timesOf(group ?? this.found, group ? [group] : this.found.groups);
    return (
      terms && {
        queue: this.queue,
        select: { ...this.filter, ...terms, ...times },
        subject,
        count: () => this.left(group),
        started: (operation) => this.#moves.set(keyOf(operation), { group, operation }),
      }
    );
  }
}
