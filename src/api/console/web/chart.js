// A measure's latest value, and a line of its past.

import { html, setText, svg } from "./dom.js";
import { formatDuration } from "./format.js";

const SIDE = 100;
const SHORTEST_SPAN_MS = 30_000;

/**
 * The stretches of a series between its gaps.
 * @param {Point[]} points
 */
function runsOf(points) {
  /** @type {{time: number, value: number}[][]} */
  const runs = [[]];
  for (const { time, value } of points) {
    if (value === null) {
      runs.push([]);
    } else {
      runs.at(-1)?.push({ time, value });
    }
  }
  return runs.filter((run) => run.length);
}

export class Chart {
  #title = html("figcaption");
  #latest = html("strong");
  #line = svg("path", { class: "line" });
  #area = svg("path", { class: "area" });
  #span = html("span");
  #peak = html("span");

  element = html("figure", { class: "card chart" }, [
    this.#title,
    this.#latest,
    svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "none" }, [
      this.#area,
      this.#line,
    ]),
    html("small", {}, [this.#span, this.#peak]),
  ]);

  /**
   * @param {string} title
   * @param {Point[]} points
   * @param {(value: number) => string} format
   */
  show(title, points, format) {
    const end = points.at(-1)?.time ?? 0;
    const span = Math.max(end - (points[0]?.time ?? 0), SHORTEST_SPAN_MS);
    const peak = Math.max(0, ...points.map(({ value }) => value ?? 0));
    const latest = points.at(-1)?.value ?? null;
    const runs = runsOf(points).map((run) =>
      run.map(({ time, value }) => [
        SIDE * (1 - (end - time) / span),
        SIDE * (1 - (0.92 * value) / (peak || 1)),
      ]),
    );
    const lines = runs.map((run) => `M${run.join(" L")}`);
    const areas = runs.map((run, index) => `${lines[index]} V${SIDE} H${run[0][0]} Z`);

    this.#line.setAttribute("d", lines.join(" "));
    this.#area.setAttribute("d", areas.join(" "));
    setText(this.#title, title);
    setText(this.#latest, latest === null ? "–" : format(latest));
    setText(this.#span, `last ${formatDuration(span)}`);
    setText(this.#peak, runs.length ? `peak ${format(peak)}` : "");
  }
}
