// How far a load or a backfill has come.

import { html } from "./dom.js";
import { formatCount, formatDuration } from "./format.js";

/**
 * From 0 to 1, or null if there is no estimate.
 * @param {Progress} progress
 */
export function fractionOf(progress) {
  const expected = progress.rows_expected ?? progress.rows_to_load;
  return expected ? Math.min((progress.rows_done ?? progress.rows_loaded) / expected, 1) : null;
}

/**
 * @param {string} name
 * @param {Progress} progress
 */
export function progressBar(name, progress) {
  return html("progress", { value: fractionOf(progress), "aria-label": `Progress of ${name}` });
}

/** @param {Progress} progress */
function describe(progress) {
  if (progress.phase === "waiting") {
    return "waiting for its load to begin";
  }
  if (progress.phase === "backfilling") {
    return `backfilling, ${Math.floor((fractionOf(progress) ?? 0) * 100)}%`;
  }
  const expected = formatCount(progress.rows_to_load);
  return `${progress.phase}, ${formatCount(progress.rows_loaded)} of about ${expected} rows`;
}

/**
 * @param {string} name
 * @param {Progress} progress
 * @param {number | null} [remainingMs]
 */
export function progressLine(name, progress, remainingMs) {
  const remaining = remainingMs ? ` · ${formatDuration(remainingMs)} left` : "";
  return html("div", { class: "load" }, [
    html("div", { class: "row" }, [
      html("h2", {}, [name]),
      html("span", { class: "muted end" }, [describe(progress) + remaining]),
    ]),
    progressBar(name, progress),
  ]);
}
