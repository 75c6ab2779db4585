// Rates and lags, worked out from each answer of /v1/flow, and kept for the last few minutes.

import { fractionOf } from "./progress.js";

const KEPT_MS = 5 * 60_000;

/** @typedef {{time: number, rate: number | null, lag: number | null, reads: number | null}} Sample */

/**
 * Null if there is nothing to compare, or the count has begun again.
 * @param {number | undefined} count
 * @param {number | undefined} before
 * @param {number} elapsedMs
 */
function rateOf(count, before, elapsedMs) {
  const grown = (count ?? NaN) - (before ?? NaN);
  return grown >= 0 && elapsedMs > 0 ? (1000 * grown) / elapsedMs : null;
}

/**
 * @param {(number | null)[]} values
 * @param {(a: number, b: number) => number} merge
 */
function combine(values, merge) {
  const known = values.filter((value) => value !== null);
  return known.length ? known.reduce(merge) : null;
}

/**
 * What comes in is what sources bring, what Weir's own tables take, and what queries read.
 * @param {number} time
 * @param {[FlowNode, Sample][]} pairs
 * @returns {Sample}
 */
function overall(time, pairs) {
  const add = (/** @type {number} */ a, /** @type {number} */ b) => a + b;
  const inlets = pairs.filter(([node]) => ["source", "own_table", "query"].includes(node.kind));
  const rates = inlets.map(([, sample]) => sample.rate);
  const lags = pairs.map(([node, sample]) => (node.state === "paused" ? null : sample.lag));
  const reads = pairs.map(([, sample]) => sample.reads);
  return {
    time,
    rate: combine(rates, add),
    lag: combine(lags, (a, b) => Math.max(a, b)),
    reads: combine(reads, add),
  };
}

export class History {
  /** @type {Map<string | undefined, Sample[]>} By id. With none, those of the whole. */
  #samples = new Map();
  /** @type {Map<string, FlowNode>} */
  #nodes = new Map();
  #time = 0;
  /** @type {Map<string, number>} */
  #remainingMs = new Map();

  /** @param {Flow} flow */
  record({ time_ms: time, nodes }) {
    const elapsed = time - this.#time;
    /** @type {[FlowNode, Sample][]} */
    const pairs = nodes.map((node) => {
      const before = elapsed < KEPT_MS ? this.#nodes.get(node.id) : undefined;
      const rate = rateOf(node.changes, before?.changes, elapsed);
      const reads = rateOf(node.reads, before?.reads, elapsed);
      return [node, { time, rate, lag: node.lag_ms ?? null, reads }];
    });
    /** @type {(id: string | undefined, sample: Sample) => [string | undefined, Sample[]]} */
    const extend = (id, sample) => [
      id,
      [...this.#of(id).filter((old) => old.time < time && old.time > time - KEPT_MS), sample],
    ];

    this.#samples = new Map([
      extend(undefined, overall(time, pairs)),
      ...pairs.map(([node, sample]) => extend(node.id, sample)),
    ]);
    this.#remainingMs = new Map(nodes.map((node) => [node.id, this.#estimate(node, elapsed)]));
    this.#nodes = new Map(nodes.map((node) => [node.id, node]));
    this.#time = time;
  }

  /**
   * Only a table's load goes at an even pace. 0 means unknown.
   * @param {FlowNode} node
   * @param {number} elapsed
   */
  #estimate({ id, kind, progress }, elapsed) {
    const before = this.#nodes.get(id)?.progress;
    if (kind !== "table" || !progress || !before?.rows_loaded) {
      return 0;
    }
    const fraction = fractionOf(progress) ?? 0;
    const gained = fraction - (fractionOf(before) ?? 0);
    return gained > 0 ? (elapsed * (1 - fraction)) / gained : 0;
  }

  /** @param {string | undefined} id */
  #of(id) {
    return this.#samples.get(id) ?? [];
  }

  /**
   * @param {string | undefined} id
   * @param {"rate" | "lag" | "reads"} measure
   * @returns {Point[]}
   */
  series(id, measure) {
    return this.#of(id).map((sample) => ({ time: sample.time, value: sample[measure] }));
  }

  /** @param {string} id */
  rate(id) {
    return this.#of(id).at(-1)?.rate ?? null;
  }

  /** @param {string} id */
  remainingMs(id) {
    return this.#remainingMs.get(id);
  }
}
