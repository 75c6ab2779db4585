// Users' text, made safe to stand in a command or a statement.

/**
 * For any POSIX shell.
 * @param {string} text
 */
export function shellWord(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {string} text */
export function sqlString(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/** @param {string} name */
export function sqlName(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/**
 * @param {string[]} segments
 * @param {[name: string, value: string][]} parameters
 */
export function route(segments, parameters = []) {
  const encode = (/** @type {string} */ text) => encodeURIComponent(text).replaceAll("%2C", ",");
  const query = parameters.map((pair) => pair.map(encode).join("=")).join("&");
  return segments.map(encodeURIComponent).join("/") + (query && `?${query}`);
}
