// The connectors, and the form for another.

import { getJson, runStatements } from "./client.js";
import { ConnectorForm } from "./connector-form.js";
import { fill, html } from "./dom.js";
import { warningsOf } from "./entities.js";
import { Grid } from "./grid.js";
import { poll, succession } from "./poll.js";
import * as widgets from "./widgets.js";

/** @param {FlowNode} node */
function rowOf({ id, name, kind, class: className, state, error }) {
  const link = html("a", { href: widgets.linkTo("flow", id) }, [name]);
  return [link, kind, className ?? "", widgets.badge(state), error?.split("\n")[0] ?? ""];
}

/**
 * @param {ConnectorClass[]} classes
 * @param {() => void} onCreation
 * @param {AbortSignal} signal
 */
function creator(classes, onCreation, signal) {
  const fields = new ConnectorForm(classes);
  const preview = html("pre", { "aria-label": "Statement" });
  const outcome = html("div", { class: "stack" });
  const submit = html("button", { class: "primary" }, ["Create"]);
  const showStatement = () => fill(preview, [fields.statement({ hidesSecrets: true })]);
  let isBusy = false;

  async function create() {
    isBusy = true;
    fill(outcome, [widgets.notice("Connecting…", "busy")]);
    try {
      const [entity] = await runStatements(fields.statement({ hidesSecrets: false }), signal);
      fill(outcome, [
        widgets.notice(`Created ${entity.info.name}.`, "good"),
        ...warningsOf(entity),
      ]);
      onCreation();
    } catch (error) {
      fill(outcome, [widgets.notice(/** @type {Error} */ (error).message, "bad")]);
    }
    isBusy = false;
  }

  const parts = [
    html("h2", {}, ["New connector"]),
    fields.element,
    html("div", { class: "snippet" }, [preview]),
    outcome,
    html("div", {}, [submit]),
  ];
  const form = widgets.form(parts, () => isBusy || create());
  form.classList.add("card");
  form.addEventListener("input", showStatement);
  showStatement();
  return form;
}

/** @type {Page} */
export async function showConnectors(root, _name, signal) {
  const trouble = widgets.troubleBox();
  const grid = new Grid("Connectors");
  const nextWatch = succession(signal);

  /** @param {Flow} flow */
  function show({ nodes }) {
    const connectors = nodes.filter(({ kind }) => kind === "source" || kind === "sink");
    const columns = connectors.length ? ["Name", "Type", "Class", "State", "Trouble"] : [];
    grid.show(columns, connectors.map(rowOf));
  }

  function watch() {
    const watching = nextWatch();
    poll(() => getJson("v1/flow", watching), show, trouble.show, watching);
  }

  root.append(html("h1", { class: "row heading" }, ["Connectors"]), trouble.element, grid.element);
  watch();
  root.append(creator((await getJson("v1/connector-classes", signal)).classes, watch, signal));
}
