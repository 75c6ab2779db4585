// Rows as a table, with every digit that the server sent.

import { html } from "./dom.js";

const LONGEST_CELL = 2000;

/**
 * Parses JSON, and keeps each number as its text: a double cannot hold a bigint, or 1234.50.
 * @param {string} text
 * @returns {any}
 */
export function parseExactly(text) {
  return JSON.parse(text, (_key, value, context) =>
    typeof value === "number" ? JSON.rawJSON(context.source) : value,
  );
}

/** @param {unknown} value */
export function textOf(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** @param {unknown} value */
function isNumber(value) {
  return typeof value === "number" || JSON.isRawJSON(value);
}

/** @param {unknown} value */
function cell(value) {
  if (value instanceof Node) {
    return html("td", {}, [value]);
  }
  if (value === null) {
    return html("td", { class: "null" }, ["NULL"]);
  }
  const text = textOf(value);
  const shown = text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
  return html("td", { class: isNumber(value) && "number" }, [shown]);
}

export class Grid {
  #head = html("tr");
  #body = html("tbody");

  /** @param {string} label */
  constructor(label) {
    this.element = html(
      "div",
      { class: "grid", role: "region", "aria-label": label, tabindex: 0 },
      [html("table", {}, [html("thead", {}, [this.#head]), this.#body])],
    );
    this.element.hidden = true;
  }

  /**
   * Only the rows that differ are replaced, so that a selection in the others lasts.
   * @param {string[]} columns
   * @param {unknown[][]} rows
   */
  show(columns, rows) {
    const heads = columns.map((name, index) => {
      const holdsNumbers = rows.some((row) => isNumber(row[index]));
      return html("th", { scope: "col", class: holdsNumbers && "number" }, [name]);
    });
    this.#head.replaceChildren(...heads);
    const old = [...this.#body.children];
    rows.forEach((row, index) => {
      const fresh = html("tr", {}, row.map(cell));
      if (!old[index]) {
        this.#body.append(fresh);
      } else if (!old[index].isEqualNode(fresh)) {
        old[index].replaceWith(fresh);
      }
    });
    old.slice(rows.length).forEach((row) => row.remove());
    this.element.hidden = columns.length === 0;
  }

  /** @param {Record<string, unknown>[]} objects */
  showObjects(objects) {
    const columns = [...new Set(objects.flatMap(Object.keys))];
    const rows = objects.map((object) => columns.map((name) => object[name]));
    this.show(columns, rows);
  }
}
