// A new connector's form, made from its class's option tables, and the statement that it sends.

import { fill, html } from "./dom.js";
import { sqlName, sqlString } from "./quoting.js";
import { field, select } from "./widgets.js";

const MASK = "********";
// The statement gives these two.
const IMPLIED = ["name", "connector.class"];

/** @typedef {{key: string, value: string, type?: string}} Setting A key with no field has no type. */

/** @param {ConnectorOption} option */
function controlFor(option) {
  const choices = option.type === "boolean" ? ["true", "false"] : option.choices;
  if (choices) {
    /** @type {[string, string][]} */
    const pairs = choices.map((choice) => [choice, choice]);
    return select([["", option.default ? `Default: ${option.default}` : "Not set"], ...pairs]);
  }
  return html("input", {
    type: option.type === "secret" ? "password" : "text",
    autocomplete: option.type === "secret" ? "new-password" : "off",
    autocapitalize: "none",
    spellcheck: "false",
    placeholder: option.default,
  });
}

/**
 * A value is shown only if its table says that it is no secret. A URL may hold one almost
 * anywhere, so only its scheme is.
 * @param {Setting} setting
 */
function masked({ value, type }) {
  if (type === "url") {
    return (value.match(/^[a-z:]+:\/\//i)?.[0] ?? "") + MASK;
  }
  return type === "secret" || type === undefined ? MASK : value;
}

export class ConnectorForm {
  #name = html("input", { required: true, autocomplete: "off", autocapitalize: "none" });
  #main = html("div", { class: "options" });
  #more = html("div", { class: "options" });
  #search = html("input", { type: "search", placeholder: "Find an option" });
  #others = html("textarea", { rows: 3, spellcheck: "false" });
  /** @type {{option: ConnectorOption, control: HTMLInputElement | HTMLSelectElement}[]} */
  #fields = [];
  #classes;
  #chooser;

  /** @param {ConnectorClass[]} classes */
  constructor(classes) {
    const label = (/** @type {ConnectorClass} */ each) =>
      `${each.alias ?? each.class.split(".").at(-1)} (${each.type})`;
    const help = "One key=value on each line, such as a transform's.";

    this.#classes = classes;
    this.#chooser = select(classes.map((each, index) => [String(index), label(each)]));
    this.#chooser.selectedIndex = classes.findIndex(({ alias }) => alias === "postgres");
    this.#chooser.addEventListener("input", () => this.#build());
    this.#search.ariaLabel = this.#search.placeholder;
    this.#search.addEventListener("input", () => this.#narrow());
    this.#search.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && event.preventDefault(),
    );
    this.element = html("div", { class: "stack" }, [
      html("div", { class: "options" }, [field("Class", this.#chooser), field("Name", this.#name)]),
      this.#main,
      html("details", {}, [
        html("summary", {}, ["More options"]),
        html("div", { class: "stack" }, [
          this.#search,
          this.#more,
          html("div", { class: "options" }, [field("Other keys", this.#others, help)]),
        ]),
      ]),
    ]);
    this.#build();
  }

  get #class() {
    return this.#classes[this.#chooser.selectedIndex];
  }

  /** A class's first option says what it connects to, so it is always in sight. */
  #build() {
    const options = this.#class.options.filter(({ name }) => !IMPLIED.includes(name));

    fill(this.#main, []);
    fill(this.#more, []);
    this.#fields = options.map((option, index) => {
      const control = controlFor(option);
      const isMain = index === 0 || option.required || option.important;
      const label = option.required ? `${option.name} (required)` : option.name;

      control.required = option.required;
      (isMain ? this.#main : this.#more).append(field(label, control, option.doc));
      return { option, control };
    });
    this.#narrow();
  }

  #narrow() {
    const wanted = this.#search.value.trim().toLowerCase();
    for (const child of this.#more.children) {
      child.toggleAttribute("hidden", !child.textContent.toLowerCase().includes(wanted));
    }
  }

  /** @returns {Setting[]} */
  #settings() {
    const lines = this.#others.value.split("\n").filter((line) => line.trim());
    const stray = lines.find((line) => !line.includes("="));
    const given = this.#fields
      .filter(({ control }) => control.value)
      .map(({ option, control }) => ({
        key: option.name,
        value: control.value,
        type: option.type,
      }));
    const others = lines
      .filter((line) => line.includes("="))
      .map((line) => line.split(/=(.*)/s))
      .map(([key, value]) => ({ key: key.trim(), value: value.trim() }));

    this.#others.setCustomValidity(
      stray === undefined ? "" : "Each line needs a key, = and a value.",
    );
    return [
      { key: "connector.class", value: this.#class.alias ?? this.#class.class, type: "class" },
      ...given,
      ...others,
    ];
  }

  /** @param {{hidesSecrets: boolean}} how */
  statement({ hidesSecrets }) {
    const pairs = this.#settings().map((setting) => {
      const value = hidesSecrets ? masked(setting) : setting.value;
      return `  ${sqlString(setting.key)} = ${sqlString(value)}`;
    });
    const name = sqlName(this.#name.value.trim());
    return `CREATE ${this.#class.type.toUpperCase()} CONNECTOR ${name} WITH (\n${pairs.join(",\n")});`;
  }
}
