// The tokens and statements of a SQL script, by the rules of `weir sql`.

const WORD = String.raw`[\w@\u0080-\uffff]`;
const TOKEN = new RegExp(
  [
    String.raw`(?<space>\s+)`,
    String.raw`(?<comment>--[^\r\n]*|/\*)`,
    String.raw`(?<string>[eE]'(?:[^'\\]|\\[^]|'')*'?|'(?:[^']|'')*'?)`,
    String.raw`(?<dollars>(?<tag>\$${WORD}*\$)[^]*?(?:\k<tag>|$))`,
    '(?<name>"[^"]*"?|`[^`]*`?)',
    String.raw`(?<word>${WORD}(?:${WORD}|\$(?!\{))*)`,
    "(?<symbol>[^])",
  ].join("|"),
  "y",
);

/**
 * @typedef {{kind: string, text: string, start: number}} Token
 * @typedef {{tokens: Token[], start: number, end: number}} Statement Its tokens have no semicolon.
 */

/**
 * Comments nest in one dialect and not in the other, so they nest if that closes them.
 * @param {string} text
 * @param {number} start
 */
function endOfComment(text, start) {
  const marks = /\/\*|\*\//g;
  let firstEnd = 0;
  let depth = 0;
  marks.lastIndex = start;
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
    depth += mark[0] === "/*" ? 1 : -1;
    firstEnd ||= mark[0] === "*/" ? marks.lastIndex : 0;
    if (depth === 0) {
      return marks.lastIndex;
    }
  }
  return firstEnd || text.length;
}

/**
 * @param {string} text
 * @returns {Generator<Token>}
 */
export function* tokensOf(text) {
  for (let start = 0; start < text.length; ) {
    TOKEN.lastIndex = start;
    const { 0: found, groups = {} } = /** @type {RegExpExecArray} */ (TOKEN.exec(text));
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined) ?? "symbol";
    const end = found === "/*" ? endOfComment(text, start) : start + found.length;
    yield { kind, text: text.slice(start, end), start };
    start = end;
  }
}

/** @param {string} text */
export function statementsOf(text) {
  /** @type {Statement[]} */
  const statements = [];
  /** @type {Statement | null} */
  let open = null;
  for (const token of tokensOf(text)) {
    if (token.text === ";") {
      open = null;
    } else if (token.kind !== "space" && token.kind !== "comment") {
      if (!open) {
        open = { tokens: [], start: token.start, end: 0 };
        statements.push(open);
      }
      open.tokens.push(token);
      open.end = token.start + token.text.length;
    }
  }
  return statements;
}
