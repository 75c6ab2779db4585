// Numbers as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} count */
export function formatCount(count) {
  return whole.format(count);
}

/** @param {number} count */
export function formatShort(count) {
  return compact.format(count < 10 ? Math.round(count * 10) / 10 : Math.round(count));
}

/** @param {number} perSecond */
export function formatRate(perSecond) {
  return `${formatShort(perSecond)}/s`;
}

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 1) {
    return `${Math.round(milliseconds)} ms`;
  }
  if (seconds < 100) {
    return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  }
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${formatShort(seconds / 3600)} h`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
