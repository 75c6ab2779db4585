// Filters on columns or dimensions, as the routes take them: name=operator.value.

import { html } from "./dom.js";
import { button, select } from "./widgets.js";

/** @type {[string, string][]} */
const OPERATORS = [
  ["eq", "="],
  ["lt", "<"],
  ["lte", "≤"],
  ["gt", ">"],
  ["gte", "≥"],
  ["in", "in (a,b)"],
  ["is", "is null"],
];

export class Filters {
  element = html("div", { class: "stack" });
  /** @type {Set<() => [string, string][]>} */
  #readers = new Set();
  /** @type {string[]} */
  names = [];

  /** @param {() => void} onRemoval Other changes raise the controls' own events. */
  constructor(onRemoval) {
    this.addButton = button("Add filter", () => this.#add(onRemoval));
  }

  /** Those that have a value. */
  parameters() {
    return [...this.#readers].flatMap((read) => read());
  }

  /** @param {() => void} onRemoval */
  #add(onRemoval) {
    const name = select(
      this.names.map((each) => [each, each]),
      "Filter on",
    );
    const operator = select(OPERATORS, "Comparison");
    const value = html("input", { "aria-label": "Value" });

    /** @returns {[string, string][]} */
    const read = () => {
      if (operator.value === "is") {
        return [[name.value, "is.null"]];
      }
      const needsBrackets = operator.value === "in" && !value.value.startsWith("(");
      const operand = needsBrackets ? `(${value.value})` : value.value;
      return value.value ? [[name.value, `${operator.value}.${operand}`]] : [];
    };
    const remove = () => {
      this.#readers.delete(read);
      row.remove();
      this.addButton.focus();
      onRemoval();
    };
    const row = html("div", { class: "row" }, [
      name,
      operator,
      value,
      button("Remove", remove, "quiet"),
    ]);

    operator.addEventListener("change", () => (value.hidden = operator.value === "is"));
    this.#readers.add(read);
    this.element.append(row);
    name.focus();
  }
}
