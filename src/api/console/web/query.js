// A query's rows, shown as they come.

import { Refusal, linesOf } from "./client.js";
import { html, setText } from "./dom.js";
import { formatCount, plural } from "./format.js";
import { Grid, parseExactly } from "./grid.js";
import { badge } from "./widgets.js";

const MOST_ROWS = 500;
const DRAWING_PAUSE_MS = 200;

/**
 * The names in "`A` STRUCT<`B` INT>, `C` STRING", without those of a struct's fields.
 * @param {string} schema
 */
function columnsOf(schema) {
  const columns = [];
  let depth = 0;
  for (const [mark, name] of schema.matchAll(/`(.*?)` |[<>]/gs)) {
    if (name === undefined) {
      depth += mark === "<" ? 1 : -1;
    } else if (depth === 0) {
      columns.push(name);
    }
  }
  return columns;
}

export class QueryResult {
  #grid = new Grid("Rows");
  #status = html("span", { class: "muted" });
  #running = badge("running");
  /** @type {string[]} */
  #columns = [];
  /** @type {unknown[][]} */
  #rows = [];
  #count = 0;
  #ending = "";
  #timer = 0;
  #isPrint;
  #isEndless;

  /**
   * An endless one shows its latest rows, with the newest first. Another is cut off at the limit.
   * @param {string} text
   * @param {string[]} words In upper case.
   */
  constructor(text, words) {
    this.#isPrint = words[0] === "PRINT";
    this.#isEndless = this.#isPrint || words.includes("EMIT");
    this.#columns = this.#isPrint ? ["Record"] : [];
    this.element = html("section", { class: "card stack" }, [
      html("code", { class: "muted statement" }, [text]),
      html("div", { class: "row" }, [this.#running, this.#status]),
      this.#grid.element,
    ]);
  }

  /** @param {Response} response */
  async follow(response) {
    try {
      for await (const lines of linesOf(response)) {
        lines.forEach((line) => this.#take(line));
        if (!this.#isEndless && this.#count > MOST_ROWS) {
          return;
        }
        this.#rows = this.#rows.slice(-MOST_ROWS);
        this.#timer ||= setTimeout(() => this.#draw(), DRAWING_PAUSE_MS);
      }
    } finally {
      this.#running?.remove();
      this.#draw();
    }
  }

  /** @param {string} line */
  #take(line) {
    if (this.#isPrint) {
      if (line.startsWith('{"@type":"generic_error"')) {
        throw new Refusal(200, JSON.parse(line));
      }
      if (line) {
        this.#add([line]);
      }
      return;
    }
    // The lines are the elements of one array, and idle ones are blank.
    const text = line.slice(line.indexOf("{"), line.lastIndexOf("}") + 1);
    const { header, row, finalMessage, errorMessage } = text ? parseExactly(text) : {};
    if (errorMessage) {
      throw new Refusal(200, errorMessage);
    }
    if (header) {
      this.#columns = columnsOf(header.schema);
    }
    if (row) {
      const gone = () => html("span", { class: "null" }, ["deleted"]);
      this.#add(
        row.columns.map((/** @type {unknown} */ value) => value ?? (row.tombstone ? gone() : null)),
      );
    }
    this.#ending = finalMessage ?? this.#ending;
  }

  /** @param {unknown[]} row */
  #add(row) {
    this.#count++;
    this.#rows.push(row);
  }

  #draw() {
    const isCut = this.#count > MOST_ROWS;
    const count = plural(this.#count, "row");
    const facts = this.#isEndless
      ? [count, isCut ? `the latest ${formatCount(MOST_ROWS)}, newest first` : "newest first"]
      : [isCut ? `The first ${plural(MOST_ROWS, "row")}` : count];
    const rows = this.#isEndless ? this.#rows.toReversed() : this.#rows;

    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#grid.show(this.#columns, rows.slice(0, MOST_ROWS));
    setText(this.#status, [...facts, this.#ending].filter(Boolean).join(" · "));
  }
}
