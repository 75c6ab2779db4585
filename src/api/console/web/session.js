// Running a script: what goes to which route, and the properties and variables that it sets.

import { Refusal, request, runStatements } from "./client.js";
import { blank } from "./editor.js";
import { entityCard } from "./entities.js";
import { QueryResult } from "./query.js";
import { statementsOf } from "./script.js";
import { notice } from "./widgets.js";

/** @import { Statement, Token } from "./script.js" */

const LOCAL_VERBS = ["SET", "UNSET", "DEFINE", "UNDEFINE"];
const QUERY_VERBS = ["SELECT", "PRINT"];

/** @param {Statement} statement */
function verbOf({ tokens }) {
  return tokens[0].text.toUpperCase();
}

/** @param {Token | undefined} token */
function stringOf(token) {
  return token?.text.match(/^'(.*)'$/s)?.[1].replaceAll("''", "'");
}

/**
 * Statements in a row for /ksql go together, so that a syntax error in one of them runs none.
 * @param {Statement[]} statements
 */
function batchesOf(statements) {
  const isAlone = (/** @type {Statement} */ each) =>
    [...LOCAL_VERBS, ...QUERY_VERBS].includes(verbOf(each));
  /** @type {Statement[]} */
  const batches = [];
  for (const statement of statements) {
    const last = batches.at(-1);
    if (last && !isAlone(last) && !isAlone(statement)) {
      last.end = statement.end;
    } else {
      batches.push(statement);
    }
  }
  return batches;
}

export class Session {
  /** @type {Map<string, string>} */
  #properties = new Map();
  /** @type {Map<string, string>} */
  #variables = new Map();

  /**
   * Adds each result to `output`, and stops at the first failure, which it throws.
   * @param {string} script
   * @param {HTMLElement} output
   * @param {AbortSignal} signal
   */
  async run(script, output, signal) {
    for (const batch of batchesOf(statementsOf(script))) {
      const text = `${blank(script.slice(0, batch.start))}${script.slice(batch.start, batch.end)};`;
      if (LOCAL_VERBS.includes(verbOf(batch))) {
        output.append(notice(await this.#assign(batch, text, signal), "good"));
      } else if (QUERY_VERBS.includes(verbOf(batch))) {
        await this.#query(batch, text, output, signal);
      } else {
        await this.#send(text, output, signal);
      }
    }
  }

  #settings() {
    return {
      streamsProperties: Object.fromEntries(this.#properties),
      sessionVariables: Object.fromEntries(this.#variables),
    };
  }

  /**
   * The server checks the statement, and forgets it with the request. So it is kept here.
   * @param {Statement} statement
   * @param {string} text
   * @param {AbortSignal} signal
   */
  async #assign(statement, text, signal) {
    const [, subject, , given] = statement.tokens;
    await runStatements(text, signal, this.#settings());
    const name = stringOf(subject) ?? subject.text;
    const value = stringOf(given);
    const values = verbOf(statement).endsWith("SET") ? this.#properties : this.#variables;

    if (value === undefined) {
      values.delete(name);
      return `${name} is no longer set.`;
    }
    values.set(name, value);
    return `${name} is set until this page is loaded again.`;
  }

  /**
   * @param {string} text
   * @param {HTMLElement} output
   * @param {AbortSignal} signal
   */
  async #send(text, output, signal) {
    const show = (/** @type {any[]} */ entities) =>
      entities.forEach((entity) => output.append(entityCard(entity)));
    try {
      show(await runStatements(text, signal, this.#settings()));
    } catch (error) {
      show((error instanceof Refusal && error.body.entities) || []);
      throw error;
    }
  }

  /**
   * @param {Statement} statement
   * @param {string} ksql
   * @param {HTMLElement} output
   * @param {AbortSignal} signal
   */
  async #query(statement, ksql, output, signal) {
    const words = statement.tokens.map(({ text }) => text.toUpperCase());
    const result = new QueryResult(ksql.trim(), words);
    const connection = new AbortController();
    const response = await request("query", AbortSignal.any([signal, connection.signal]), {
      body: { ksql, ...this.#settings() },
      accept: "application/vnd.ksql.v1+json",
    });

    output.append(result.element);
    // Hanging up is what ends a query that was cut off.
    await result.follow(response).finally(() => connection.abort());
  }
}
