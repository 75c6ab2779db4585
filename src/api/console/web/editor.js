// A text area that colours SQL. Tab leaves it, as it does any other.

import { fill, html } from "./dom.js";
import { tokensOf } from "./script.js";

const LONGEST_COLOURED = 30_000;
const KEYWORDS = new Set(
  `all alter and as asc between by cascade case cast changes connector connectors create cross
  define delete desc describe dimensions distinct drop else emit end except exists explain false
  from full group having if in index inner insert intersect into is join key left like limit list
  materialized metrics not null on or order outer over partition primary print queries replace
  right select semantic set show sink source stream streams table tables then topics true union
  unset update using values verify view views when where window with`.split(/\s+/),
);

/** @param {import("./script.js").Token} token */
function colourOf({ kind, text }) {
  if (kind === "word") {
    return KEYWORDS.has(text.toLowerCase()) ? "keyword" : /^\d/.test(text) && "digits";
  }
  return kind === "comment" ? kind : (kind === "string" || kind === "dollars") && "string";
}

/** @param {string} text */
function colour(text) {
  if (text.length > LONGEST_COLOURED) {
    return [text];
  }
  return [...tokensOf(text)].map((token) => {
    const name = colourOf(token);
    return name ? html("span", { class: name }, [token.text]) : token.text;
  });
}

export class Editor {
  #copy = html("pre", { "aria-hidden": "true" });
  area = html("textarea", {
    "aria-label": "SQL",
    spellcheck: "false",
    autocapitalize: "none",
    autocomplete: "off",
    placeholder: "SHOW VIEWS;\nSELECT * FROM customer_totals EMIT CHANGES;",
  });
  element = html("div", { class: "editor" }, [this.#copy, this.area]);

  constructor() {
    // The last space gives a last, empty line its height.
    this.area.addEventListener("input", () => fill(this.#copy, [...colour(this.area.value), " "]));
  }

  /** What is selected, or else all of it. Blanks stand for the text before, so places stay true. */
  script() {
    const { value, selectionStart: start, selectionEnd: end } = this.area;
    return start === end ? value : blank(value.slice(0, start)) + value.slice(start, end);
  }

  /**
   * Both count from 1, and the second in characters.
   * @param {number} line
   * @param {number} column
   */
  pointAt(line, column) {
    const lines = this.area.value.split("\n").slice(0, line);
    const last = [...(lines.pop() ?? "")].slice(0, column - 1).join("");
    const place = [...lines, last].join("\n").length;
    this.area.focus();
    this.area.setSelectionRange(place, place);
  }
}

/**
 * White space that ends at the same line and column.
 * @param {string} text
 */
export function blank(text) {
  const lines = text.split("\n");
  return "\n".repeat(lines.length - 1) + " ".repeat([...(lines.at(-1) ?? "")].length);
}
