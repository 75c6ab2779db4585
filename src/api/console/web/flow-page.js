// The flow: its graph, the loads under way, and charts of the whole or of one part.

import { Chart } from "./chart.js";
import { Refusal, getJson } from "./client.js";
import { fill, html, setText } from "./dom.js";
import { formatDuration, formatRate, plural } from "./format.js";
import { Graph, kindOf, shortName } from "./graph.js";
import { History } from "./history.js";
import { poll } from "./poll.js";
import { progressLine } from "./progress.js";
import { badge, emptyCard, linkTo, toneOf, troubleBox } from "./widgets.js";

const MOST_NODES = 400;

// It outlasts the page, so the charts go on after a visit to another.
const history = new History();

/**
 * Those that match, and whatever they feed or are fed by.
 * @param {FlowNode[]} nodes
 * @param {string} text
 */
function narrowTo(nodes, text) {
  const wanted = text.trim().toLowerCase();
  const found = nodes.filter(
    ({ name, state }) => name.toLowerCase().includes(wanted) || state === wanted,
  );
  const edges = nodes.flatMap(({ id, inputs }) => inputs.map((input) => [input, id]));
  /** @param {number} end Of each edge, the one to follow it from. */
  const reach = (end) => {
    const next = Map.groupBy(edges, (edge) => edge[end]);
    const reached = new Set(found.map(({ id }) => id));
    for (const id of reached) {
      next.get(id)?.forEach((edge) => reached.add(edge[1 - end]));
    }
    return reached;
  };
  const [below, above] = [reach(0), reach(1)];
  return nodes.filter(({ id }) => below.has(id) || above.has(id));
}

/** @param {FlowNode[]} nodes */
function summarise(nodes) {
  const count = (/** @type {string[]} */ kinds) =>
    nodes.filter(({ kind }) => kinds.includes(kind)).length;
  const troubled = Map.groupBy(
    nodes.filter(({ state }) => toneOf(state) === "bad"),
    ({ state }) => state,
  );
  const facts = [plural(count(["source", "sink"]), "connector"), plural(count(["view"]), "view")];
  return [
    html("span", { class: "muted" }, [facts.join(" · ")]),
    ...[...troubled].map(([state, { length }]) =>
      html("span", { class: "badge", "data-tone": "bad" }, [`${length} ${state}`]),
    ),
  ];
}

/** @param {FlowNode} node */
function describe(node) {
  const facts = [kindOf(node), node.class, node.rows !== undefined && plural(node.rows, "row")];
  return [badge(node.state), html("span", { class: "muted" }, [facts.filter(Boolean).join(" · ")])];
}

/**
 * The page that says more of it, or null.
 * @param {FlowNode | undefined} node
 */
function pageOf(node) {
  if (node?.kind === "semantic_query") {
    return linkTo("metrics", shortName(node));
  }
  return node?.reads === undefined ? null : linkTo("views", node.name);
}

class FlowPage {
  #title = html("h1");
  #facts = html("span", { class: "row" });
  #link = html("a", { hidden: true }, ["Browse"]);
  #search = html("input", { type: "search", class: "end", placeholder: "Find a name or a state" });
  #cause = troubleBox();
  #charts = [new Chart(), new Chart(), new Chart()];
  #loads = html("section", { class: "card stack", "aria-label": "Snapshots" });
  #graph = new Graph((id) => this.#choose(id === this.#chosen ? undefined : id));
  #note = html("p", { class: "muted", role: "status" });
  #empty = emptyCard("Nothing flows yet.", "connectors", "Connect a database.");
  trouble = troubleBox();
  /** @type {FlowNode[]} */
  #nodes = [];
  /** @type {string | undefined} */
  #chosen;

  /**
   * @param {HTMLElement} root
   * @param {string | undefined} chosen
   * @param {AbortSignal} signal
   */
  constructor(root, chosen, signal) {
    const heading = [this.#title, this.#facts, this.#link, this.#search];
    const charts = this.#charts.map((chart) => chart.element);

    this.#chosen = chosen;
    this.#search.ariaLabel = this.#search.placeholder;
    this.#search.addEventListener("input", () => this.#draw());
    addEventListener("resize", () => this.#draw(), { signal });
    root.addEventListener("keydown", ({ key }) => key === "Escape" && this.#choose(undefined));
    root.append(
      this.trouble.element,
      html("div", { class: "row heading" }, heading),
      this.#cause.element,
      html("div", { class: "charts" }, charts),
      this.#note,
      this.#graph.element,
      this.#empty,
      this.#loads,
    );
    this.#draw();
    this.#empty.hidden = true;
  }

  /** @param {Flow} flow */
  show(flow) {
    history.record(flow);
    this.#nodes = flow.nodes.toSorted((a, b) => a.id.localeCompare(b.id));
    this.#draw();
  }

  /** @param {string | undefined} id */
  #choose(id) {
    this.#chosen = id;
    window.history.replaceState(null, "", linkTo("flow", id));
    this.#draw();
    this.#title.scrollIntoView({ block: "nearest" });
  }

  /** @param {FlowNode | undefined} node */
  #drawSubject(node) {
    const [rate, lag, reads] = this.#charts;
    const page = pageOf(node);

    setText(this.#title, node?.name ?? "Flow");
    fill(this.#facts, node ? describe(node) : summarise(this.#nodes));
    this.#link.hidden = !page;
    this.#link.href = page ?? "";
    this.#cause.show(node?.error);
    rate.show(node ? "Changes" : "Changes in", history.series(node?.id, "rate"), formatRate);
    lag.show(node ? "Lag" : "Greatest lag", history.series(node?.id, "lag"), formatDuration);
    reads.show("Reads", history.series(node?.id, "reads"), formatRate);
  }

  #draw() {
    const found = narrowTo(this.#nodes, this.#search.value);
    const loads = found.map(
      ({ id, name, progress }) => progress && progressLine(name, progress, history.remainingMs(id)),
    );
    const isDrawn = found.length > 0 && found.length <= MOST_NODES;
    const excuse = found.length
      ? `There are ${plural(found.length, "part")}, too many to draw. Find some by name.`
      : "Nothing has that name or state.";

    this.#drawSubject(this.#nodes.find(({ id }) => id === this.#chosen));
    fill(this.#loads, loads);
    setText(this.#note, isDrawn || !this.#nodes.length ? "" : excuse);
    this.#empty.hidden = this.#nodes.length > 0;
    this.#graph.element.hidden = !isDrawn;
    if (isDrawn) {
      this.#graph.show(found, history, this.#chosen);
    }
  }
}

/** @type {Page} */
export async function showFlow(root, chosen, signal) {
  const page = new FlowPage(root, chosen, signal);
  const show = (/** @type {Flow} */ flow) => page.show(flow);

  /** @param {unknown} trouble */
  function report(trouble) {
    page.trouble.show(trouble);
    if (trouble instanceof Refusal && trouble.status === 403) {
      fill(root, [emptyCard("Your role may not see the flow.", "views", "Browse the views.")]);
    }
  }
  await poll(() => getJson("v1/flow", signal), show, report, signal);
}
