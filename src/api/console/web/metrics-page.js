// The metric explorer: a semantic view's metrics, by its dimensions.

import { barChart } from "./bars.js";
import { curlCommand, getJson, getRows } from "./client.js";
import { fill, html, setText } from "./dom.js";
import { Filters } from "./filters.js";
import { plural } from "./format.js";
import { Grid } from "./grid.js";
import { poll, succession } from "./poll.js";
import { route } from "./quoting.js";
import * as widgets from "./widgets.js";

const MOST_ROWS = 200;

/**
 * @typedef {{name: string, expression: string, grains?: string[]}} Member
 * @typedef {{name: string, metrics: Member[], dimensions: Member[]}} SemanticView
 * @typedef {{name: string, box: HTMLInputElement, grain?: HTMLSelectElement}} Choice
 */

/**
 * @param {string} title
 * @param {Member[]} members
 */
function chooser(title, members) {
  /** @type {Choice[]} */
  const choices = [];
  const controls = members.flatMap(({ name, expression, grains }) => {
    const box = html("input", { type: "checkbox" });
    const label = widgets.tick(name, box);
    const grain =
      grains &&
      widgets.select(
        grains.map((each) => [each, each]),
        `Grain of ${name}`,
      );

    label.title = expression;
    if (grain) {
      grain.value = "day";
    }
    choices.push({ name, box, grain });
    return [label, grain];
  });
  const element = html("fieldset", { hidden: members.length === 0 }, [
    html("legend", {}, [title]),
    html("div", { class: "row" }, controls),
  ]);
  return { element, choices, chosen: () => choices.filter(({ box }) => box.checked) };
}

/**
 * Times read best in their order, and anything else with the largest first.
 * @param {Choice[]} metrics
 * @param {Choice[]} dimensions
 * @returns {[string, string][]}
 */
function question(metrics, dimensions) {
  const by = dimensions.map(({ name, grain }) => (grain ? `${name}.${grain.value}` : name));
  const time = dimensions.find(({ grain }) => grain);
  /** @type {[string, string][]} */
  const parameters = [["metrics", metrics.map(({ name }) => name).join()]];

  if (by.length) {
    parameters.push(
      ["by", by.join()],
      ["order", `${(time ?? metrics[0]).name}.desc.nullslast`],
      ["limit", String(MOST_ROWS)],
    );
  }
  return parameters;
}

/**
 * Nothing is asked before the button is pressed, because each new question starts a query.
 * @param {SemanticView} view
 * @param {AbortSignal} signal
 */
function explorer(view, signal) {
  const metrics = chooser("Metrics", view.metrics);
  const dimensions = chooser("By", view.dimensions);
  const filters = new Filters(() => {});
  const command = widgets.snippet("curl command");
  const trouble = widgets.troubleBox();
  const chart = html("div");
  const grid = new Grid("Answer");
  const note = html("p", { class: "muted" });
  const parts = [command.element, trouble.element, chart, grid.element, note];
  const results = html("div", { class: "card stack", hidden: true }, parts);
  const nextQuestion = succession(signal);

  /** @param {string} text */
  function clear(text) {
    fill(chart, []);
    grid.showObjects([]);
    setText(note, text);
  }

  /** @param {unknown} error */
  function report(error) {
    trouble.show(error);
    if (error) {
      clear("");
    }
  }

  function ask() {
    const asking = nextQuestion();
    const [first] = metrics.chosen();
    results.hidden = false;
    if (!first) {
      report("Choose a metric.");
      return;
    }
    const by = dimensions.chosen().map(({ name }) => name);
    const parameters = question(metrics.chosen(), dimensions.chosen());
    const path = route(["v1", "semantic", view.name], [...parameters, ...filters.parameters()]);

    /** @param {{rows: Record<string, unknown>[], served_by: string}} answer */
    function show({ rows, served_by }) {
      const count = `${rows.length === MOST_ROWS ? "The first " : ""}${plural(rows.length, "row")}`;
      fill(chart, [by.length > 0 && barChart(rows, first.name, by)]);
      grid.showObjects(rows);
      setText(note, `${count}, served by ${served_by}`);
    }

    clear("Waiting for the answer…");
    command.show(curlCommand(path));
    poll(() => getRows(path, asking), show, report, asking);
  }

  filters.names = [...view.dimensions, ...view.metrics].map(({ name }) => name);
  metrics.choices[0].box.checked = true;
  const actions = html("div", { class: "row" }, [
    filters.addButton,
    html("button", { class: "primary end" }, ["Show"]),
  ]);
  const form = widgets.form([metrics.element, dimensions.element, filters.element, actions], ask);
  return html("div", { class: "stack" }, [
    html("h1", { class: "row heading" }, [view.name]),
    html("div", { class: "card" }, [form]),
    results,
  ]);
}

/** @type {Page} */
export async function showMetrics(root, name, signal) {
  /** @type {SemanticView[]} */
  const views = (await getJson("v1/semantic", signal)).semantic_views;
  const view = name === undefined ? views[0] : views.find((each) => each.name === name);

  if (!view) {
    const lack = name ? `No semantic view is named “${name}”.` : "There are no semantic views yet.";
    root.append(widgets.emptyCard(lack, "sql", "Create one in SQL."));
    return;
  }
  const menu = widgets.menu("metrics", "Semantic views", view.name);
  menu.show(views);
  root.className = "split";
  root.append(menu.element, explorer(view, signal));
}
