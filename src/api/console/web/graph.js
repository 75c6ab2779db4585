// The drawing of the flow. Its nodes are buttons, which last while the graph keeps its shape.

import { fill, html, setLengths, svg } from "./dom.js";
import { formatRate, formatShort } from "./format.js";
import { NODE_HEIGHT, layOut } from "./layout.js";
import { progressBar } from "./progress.js";
import { badge, toneOf } from "./widgets.js";

/** @import { History } from "./history.js" */

/** @type {Record<string, string>} */
const KIND_NAMES = {
  own_table: "Weir's table",
  semantic_query: "metric query",
  stream_table: "stream table",
  history: "warehouse",
};

/** @param {FlowNode} node */
export function kindOf(node) {
  return KIND_NAMES[node.kind] ?? node.kind;
}

/**
 * A semantic view's query is "semantic:NAME:HASH", and is known by that NAME.
 * @param {FlowNode} node
 */
export function shortName({ kind, name }) {
  return kind === "semantic_query"
    ? name.slice(name.indexOf(":") + 1, name.lastIndexOf(":"))
    : name;
}

/**
 * @param {FlowNode} node
 * @param {number | null} rate
 */
function figuresOf(node, rate) {
  const rows = node.progress?.phase === "loading" && node.kind === "table" ? undefined : node.rows;
  const figures = [
    node.class?.split(".").at(-1),
    rows !== undefined && `${formatShort(rows)} ${rows === 1 ? "row" : "rows"}`,
    rate !== null && formatRate(rate),
  ];
  return figures.filter(Boolean).join(" · ");
}

export class Graph {
  #drawing = html("div", { class: "graph" });
  element = html("section", { class: "card canvas", "aria-label": "Flow" }, [this.#drawing]);
  /** @type {Map<string, HTMLButtonElement>} */
  #buttons = new Map();
  /** @type {{from: string, to: string, path: SVGPathElement}[]} */
  #edges = [];
  #shape = "";
  #choose;

  /** @param {(id: string) => void} choose */
  constructor(choose) {
    this.#choose = choose;
  }

  /** @param {string} id */
  #makeButton(id) {
    const button = html("button", { type: "button", class: "node" });
    button.addEventListener("click", () => this.#choose(id));
    return button;
  }

  /**
   * @param {FlowNode[]} nodes
   * @param {number} room
   */
  #arrange(nodes, room) {
    const indexes = new Map(nodes.map(({ id }, index) => [id, index]));
    /** @type {[number, number][]} */
    const edges = nodes
      .flatMap(({ inputs }, to) => inputs.map((id) => [indexes.get(id) ?? -1, to]))
      .filter(([from]) => from >= 0)
      .map(([from, to]) => [from, to]);
    const { width, height, nodeWidth, places, curves, order } = layOut(nodes.length, edges, room);
    const buttons = nodes.map(({ id }) => this.#buttons.get(id) ?? this.#makeButton(id));
    const focused = buttons.find((button) => button === document.activeElement);

    this.#buttons = new Map(nodes.map(({ id }, index) => [id, buttons[index]]));
    this.#edges = edges.map(([from, to], index) => ({
      from: nodes[from].id,
      to: nodes[to].id,
      path: svg("path", { class: "edge", d: curves[index] }),
    }));
    const paths = this.#edges.map(({ path }) => path);
    const sizes = { width, height, "node-width": nodeWidth, "node-height": NODE_HEIGHT };

    buttons.forEach((button, index) => setLengths(button, places[index], "px"));
    setLengths(this.#drawing, sizes, "px");
    fill(this.#drawing, [svg("svg", { role: "none" }, paths), ...order.map((at) => buttons[at])]);
    focused?.focus({ preventScroll: true });
  }

  /**
   * @param {FlowNode[]} nodes At least one.
   * @param {History} history
   * @param {string | undefined} chosen
   */
  show(nodes, history, chosen) {
    const room = this.element.clientWidth - 2 * parseFloat(getComputedStyle(this.element).padding);
    const shape = JSON.stringify([room, nodes.map(({ id, inputs }) => [id, inputs])]);
    const names = new Map(nodes.map((node) => [node.id, shortName(node)]));

    if (shape !== this.#shape) {
      this.#shape = shape;
      this.#arrange(nodes, room);
    }
    for (const node of nodes) {
      const button = /** @type {HTMLButtonElement} */ (this.#buttons.get(node.id));
      const inputs = node.inputs.flatMap((id) => names.get(id) ?? []).join(", ");
      const kind = html("span", { class: "kind" }, [kindOf(node)]);

      button.title = node.name;
      button.dataset.tone = toneOf(node.state);
      button.ariaPressed = String(node.id === chosen);
      button.ariaDescription = inputs && `from ${inputs}`;
      fill(button, [
        html("span", { class: "top" }, [kind, badge(node.state)]),
        html("strong", {}, [shortName(node)]),
        html("small", {}, [figuresOf(node, history.rate(node.id))]),
        inputs && html("small", { class: "inputs" }, [`from ${inputs}`]),
        node.progress && progressBar(node.name, node.progress),
      ]);
    }
    for (const { from, to, path } of this.#edges) {
      const rates = [history.rate(from), history.rate(to)].filter((rate) => rate !== null);
      path.classList.toggle("moving", rates.length > 0 && !rates.includes(0));
      path.classList.toggle("chosen", from === chosen || to === chosen);
    }
  }
}
