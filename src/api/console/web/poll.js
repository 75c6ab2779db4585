// Asking again and again, at a small cost to the server.

const SHORTEST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 60_000;
// A pause is this many times as long as the answer took, so a costly one is asked for seldom.
const PAUSE_FACTOR = 40;

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {AbortSignal} signal */
async function untilVisible(signal) {
  while (document.hidden) {
    await new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { once: true, signal }),
    );
  }
}

/**
 * Runs `ask` until the signal aborts, and not while the tab is hidden. A 403 ends it too.
 * @template Answer
 * @param {() => Promise<Answer>} ask
 * @param {(answer: Answer) => void} show
 * @param {(trouble: unknown) => void} report It gets null after a success.
 * @param {AbortSignal} signal
 */
export async function poll(ask, show, report, signal) {
  // The lesser of two counts, so that one wait for a sign-in or a new query slows nothing.
  let tookBefore = 0;
  while (!signal.aborted) {
    const start = performance.now();
    const [outcome] = await Promise.allSettled([ask()]);
    const took = performance.now() - start;
    if (signal.aborted) {
      return;
    }
    report(outcome.status === "rejected" ? outcome.reason : null);
    if (outcome.status === "fulfilled") {
      show(outcome.value);
    } else if (outcome.reason.status === 403) {
      return;
    }
    const pause = Math.min(PAUSE_FACTOR * Math.min(took, tookBefore), LONGEST_PAUSE_MS);
    tookBefore = took;
    await sleep(Math.max(pause, SHORTEST_PAUSE_MS));
    await untilVisible(signal);
  }
}

/**
 * For work of which only the latest counts. Each call ends the signal that the last one gave.
 * @param {AbortSignal} outer
 */
export function succession(outer) {
  let latest = new AbortController();
  return () => {
    latest.abort();
    latest = new AbortController();
    return AbortSignal.any([outer, latest.signal]);
  };
}
