// A bar chart of one metric.

import { html, setLengths } from "./dom.js";
import { textOf } from "./grid.js";

const MOST_BARS = 20;

/**
 * Null unless the metric is a number.
 * @param {Record<string, unknown>[]} rows
 * @param {string} metric
 * @param {string[]} dimensions
 */
export function barChart(rows, metric, dimensions) {
  const shown = rows.slice(0, MOST_BARS);
  const values = shown.map((row) => Number(textOf(row[metric] ?? 0)));
  if (!shown.some((row) => JSON.isRawJSON(row[metric])) || !values.every(Number.isFinite)) {
    return null;
  }
  const least = Math.min(0, ...values);
  const span = Math.max(0, ...values) - least || 1;
  const parts = shown.flatMap((row, index) => {
    const bar = html("span", { class: "bar" });
    const start = Math.min(values[index], 0) - least;
    const label = dimensions.map((name) => textOf(row[name] ?? "NULL")).join(" · ");

    setLengths(bar, { start: (100 * start) / span }, "%");
    setLengths(bar, { length: (100 * Math.abs(values[index])) / span }, "%");
    return [
      html("span", { title: label }, [label]),
      bar,
      html("span", { class: "number" }, [textOf(row[metric] ?? "NULL")]),
    ];
  });
  const caption = rows.length > MOST_BARS ? `${metric}, in the first ${MOST_BARS} rows` : metric;
  return html("figure", {}, [
    html("figcaption", {}, [caption]),
    html("div", { class: "bars" }, parts),
  ]);
}
