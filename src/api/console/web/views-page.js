// The view browser: rows by key or by filter, and the curl command that gives the same.

import { Refusal, curlCommand, getJson, getRows, runStatements } from "./client.js";
import { fill, html, setText } from "./dom.js";
import { Filters } from "./filters.js";
import { formatDuration, plural } from "./format.js";
import { Grid } from "./grid.js";
import { poll, succession } from "./poll.js";
import { progressLine } from "./progress.js";
import { route, sqlName } from "./quoting.js";
import * as widgets from "./widgets.js";

const PAGE_ROWS = 50;

/** @typedef {{rows: Record<string, unknown>[], next: string | null}} RowPage */

/**
 * @param {string} path
 * @param {boolean} isLookup
 * @param {AbortSignal} signal
 * @returns {Promise<RowPage>}
 */
async function readRows(path, isLookup, signal) {
  try {
    const answer = await getRows(path, signal);
    return isLookup ? { rows: [answer], next: null } : answer;
  } catch (error) {
    // A backfill is no trouble: its progress is shown above.
    if (error instanceof Refusal && error.body.progress) {
      return { rows: [], next: null };
    }
    throw error;
  }
}

class Browser {
  #keyFields = html("div", { class: "row fields" });
  #filters = new Filters(() => this.#read([]));
  #strong = html("input", { type: "checkbox" });
  #command = widgets.snippet("curl command");
  #trouble = widgets.troubleBox();
  #grid = new Grid("Rows");
  #count = html("span", { class: "muted" });
  #previous = widgets.button("Previous", () => this.#read(this.#cursors.slice(0, -1)));
  #next = widgets.button("Next", () => this.#read([...this.#cursors, this.#nextCursor]));
  /** @type {string[]} Of the pages so far. */
  #cursors = [];
  #nextCursor = "";
  /** @type {string[]} */
  #key = [];
  #name;
  #nextRead;

  /**
   * @param {string} name
   * @param {AbortSignal} signal
   */
  constructor(name, signal) {
    const controls = html("div", { class: "row fields" }, [
      this.#keyFields,
      this.#filters.addButton,
      widgets.tick("Wait for earlier commits", this.#strong),
      html("button", { class: "primary end" }, ["Read"]),
    ]);
    const form = widgets.form([controls, this.#filters.element], () => this.#read([]));

    form.addEventListener("change", () => this.#read([]));
    this.#name = name;
    this.#nextRead = succession(signal);
    this.element = html("div", { class: "card stack" }, [
      form,
      this.#command.element,
      this.#trouble.element,
      this.#grid.element,
      html("div", { class: "row" }, [this.#previous, this.#next, this.#count]),
    ]);
    this.#read([]);
  }

  /** @param {string[]} key */
  setKey(key) {
    if (JSON.stringify(key) !== JSON.stringify(this.#key)) {
      const fields = key.map((name) => widgets.field(name, html("input", { placeholder: "any" })));
      this.#key = key;
      fill(this.#keyFields, fields);
    }
  }

  /** @param {string[]} names */
  addColumns(names) {
    this.#filters.names = [...new Set([...this.#filters.names, ...names])];
  }

  /** A whole key with no filter is a lookup. Part of a key filters the list. */
  #request() {
    const key = [...this.#keyFields.querySelectorAll("input")].map((input) => input.value);
    const parameters = this.#filters.parameters();
    // A browser would take these two for steps in the path, however they were escaped.
    const fitsPath = (/** @type {string} */ value) => !["", ".", ".."].includes(value);
    const isLookup = key.length > 0 && key.every(fitsPath) && parameters.length === 0;

    if (!isLookup) {
      key.forEach((value, index) => value && parameters.push([this.#key[index], `eq.${value}`]));
      parameters.push(["limit", String(PAGE_ROWS)]);
      this.#cursors.slice(-1).forEach((cursor) => parameters.push(["cursor", cursor]));
    }
    if (this.#strong.checked) {
      parameters.push(["consistency", "strong"]);
    }
    const path = route(["v1", "views", this.#name, ...(isLookup ? key : [])], parameters);
    return { path, isLookup };
  }

  /** @param {string[]} cursors */
  #read(cursors) {
    this.#cursors = cursors;
    const signal = this.#nextRead();
    const { path, isLookup } = this.#request();
    const report = (/** @type {unknown} */ trouble) => {
      this.#trouble.show(trouble);
      if (trouble) {
        this.#show({ rows: [], next: null });
      }
    };

    this.#command.show(curlCommand(path));
    poll(
      () => readRows(path, isLookup, signal),
      (page) => this.#show(page),
      report,
      signal,
    );
  }

  /** @param {RowPage} page */
  #show({ rows, next }) {
    this.#grid.showObjects(rows);
    this.addColumns(Object.keys(rows[0] ?? {}));
    this.#nextCursor = next ?? "";
    this.#next.disabled = !next;
    this.#previous.disabled = this.#cursors.length === 0;
    setText(this.#count, `Page ${this.#cursors.length + 1} · ${plural(rows.length, "row")}`);
  }
}

/** @param {ViewStatus} view */
function summarise(view) {
  const facts = [
    view.rows !== null && plural(view.rows, "row"),
    view.lag_ms !== null && `lag ${formatDuration(view.lag_ms)}`,
    view.position && `at ${view.position}`,
  ];
  return html("span", { class: "muted" }, [facts.filter(Boolean).join(" · ")]);
}

/**
 * It is read only when it is opened, because DESCRIBE waits for other statements.
 * @param {string} name
 * @param {AbortSignal} signal
 */
function definition(name, signal) {
  const statement = html("pre");
  const columns = new Grid("Columns");
  const trouble = widgets.troubleBox();
  const element = html("details", { class: "card" }, [
    html("summary", {}, ["Definition"]),
    html("div", { class: "stack" }, [trouble.element, statement, columns.element]),
  ]);
  const load = async () => {
    const [{ sourceDescription: view }] = await runStatements(`DESCRIBE ${sqlName(name)};`, signal);
    const rows = view.fields.map((/** @type {any} */ each) => [each.name, each.schema.type]);
    trouble.show(null);
    setText(statement, view.statement ?? "");
    columns.show(["Column", "Type"], rows);
  };

  element.addEventListener("toggle", () => element.open && load().catch(trouble.show));
  return element;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<ViewStatus[]>}
 */
async function listViews(signal) {
  /** @type {{views: ViewStatus[]}} */
  const { views } = await getJson("v1/views", signal);
  const isSemantic = (/** @type {ViewStatus} */ view) => Number(view.name.startsWith("semantic:"));
  return views.sort((a, b) => isSemantic(a) - isSemantic(b) || a.name.localeCompare(b.name));
}

/** @type {Page} */
export async function showViews(root, wanted, signal) {
  const name = wanted ?? (await listViews(signal))[0]?.name;
  if (name === undefined) {
    root.append(widgets.emptyCard("There are no views yet.", "sql", "Create one in SQL."));
    return;
  }
  const menu = widgets.menu("views", "Views", name);
  const status = html("span", { class: "row" });
  const loads = html("div", { class: "card" });
  const browser = new Browser(name, signal);

  /** @param {ViewStatus[]} views */
  function show(views) {
    const view = views.find((each) => each.name === name);
    const progress = view?.progress ?? view?.replacement?.progress;
    menu.show(views);
    browser.setKey(view?.key ?? []);
    browser.addColumns(view?.key ?? []);
    fill(status, view ? [widgets.badge(view.state), summarise(view)] : []);
    fill(loads, [progress && progressLine(view?.progress ? "Snapshot" : "Replacement", progress)]);
  }

  root.className = "split";
  root.append(
    menu.element,
    html("div", { class: "stack" }, [
      html("div", { class: "row heading" }, [html("h1", {}, [name]), status]),
      loads,
      browser.element,
      definition(name, signal),
    ]),
  );
  // The browser says what the trouble is.
  const report = (/** @type {unknown} */ trouble) => trouble && fill(status, []);
  await poll(() => listViews(signal), show, report, signal);
}
