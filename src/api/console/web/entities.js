// The results of statements: messages, lists as tables, and descriptions.

import { html } from "./dom.js";
import { Grid, textOf } from "./grid.js";
import { notice } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const ENVELOPE = ["@type", "statementText", "warnings"];

/** @param {unknown} value */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {unknown} value */
function isVoid(value) {
  return value === null || value === "" || (Array.isArray(value) && value.length === 0);
}

/**
 * A column's type is an object, which is shown by its name unless there is more to it.
 * @param {Record<string, any>} item
 */
function flatten(item) {
  const isPlain = item.schema?.type && !item.schema.fields && !item.schema.memberSchema;
  return isPlain ? { ...item, schema: item.schema.type } : item;
}

/**
 * @param {string} name
 * @param {Record<string, unknown>[]} items
 */
function table(name, items) {
  const grid = new Grid(name);
  grid.showObjects(items.map(flatten));
  return html("figure", {}, [html("figcaption", {}, [name]), grid.element]);
}

/**
 * Its plain members make one table, and each of the others its own.
 * @param {string} name
 * @param {Record<string, any>} object
 * @returns {Child[]}
 */
function description(name, object) {
  const members = Object.entries(object).filter(([, value]) => !isVoid(value));
  const isNested = (/** @type {unknown} */ value) =>
    isObject(value) || (Array.isArray(value) && isObject(value[0]));
  const plain = members.filter(([, value]) => !isNested(value));
  const grid = new Grid(name);

  grid.show(
    [name, "Value"],
    plain.map(([key, value]) => [key, textOf(value)]),
  );
  return [
    plain.length > 0 && grid.element,
    ...members
      .filter(([, value]) => isNested(value))
      .flatMap(([key, value]) => (isObject(value) ? description(key, value) : [table(key, value)])),
  ];
}

/**
 * @param {Record<string, any>} entity
 * @returns {Child[]}
 */
function bodyOf(entity) {
  if (entity.commandStatus) {
    return [notice(entity.commandStatus.message, "good")];
  }
  if (entity["@type"] === "warning_entity") {
    return [notice(entity.message, "busy")];
  }
  const members = Object.entries(entity).filter(([name]) => !ENVELOPE.includes(name));
  if (members.length === 1 && isVoid(members[0][1])) {
    return [html("p", { class: "muted" }, ["There are none."])];
  }
  return description("Result", Object.fromEntries(members));
}

/**
 * @param {Record<string, any>} entity
 * @returns {Child[]}
 */
export function warningsOf(entity) {
  return (entity.warnings ?? []).map((/** @type {any} */ each) => notice(each.message, "busy"));
}

/** @param {Record<string, any>} entity */
export function entityCard(entity) {
  return html("section", { class: "card stack" }, [
    html("code", { class: "muted statement" }, [entity.statementText]),
    ...bodyOf(entity),
    ...warningsOf(entity),
  ]);
}
