// Requests to the Weir that served the page.

import { askForCredentials, authorization } from "./credentials.js";
import { parseExactly } from "./grid.js";
import { shellWord } from "./quoting.js";

// Relative, so that a proxy may serve Weir under a prefix.
const BASE = new URL("..", import.meta.url);

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {any} body
   */
  constructor(status, body) {
    super(body.message);
    this.status = status;
    this.body = body;
  }
}

/** @param {Response} response */
async function refusalOf(response) {
  const plain = { message: `The server answered ${response.status}.` };
  const body = await response.json().catch(() => plain);
  return new Refusal(response.status, body?.message ? body : plain);
}

/**
 * Gives a successful response. After a 401 it asks the user, and tries again.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {{body?: object, accept?: string}} options With a body it is a POST.
 * @returns {Promise<Response>}
 */
export async function request(path, signal, options = {}) {
  const sent = authorization();
  const headers = new Headers({ Accept: options.accept ?? "*/*" });
  if (sent) {
    headers.set("Authorization", sent);
  }
  if (options.body) {
    headers.set("Content-Type", "application/json");
  }
  const response = await fetch(new URL(path, BASE), {
    method: options.body ? "POST" : "GET",
    body: JSON.stringify(options.body),
    headers,
    signal,
    cache: "no-store",
    credentials: "omit", // Or a 401 would bring up the browser's own dialog, which never forgets.
  }).catch(() => {
    signal.throwIfAborted();
    throw new Error("Weir is out of reach.");
  });
  if (response.status === 401) {
    await askForCredentials(sent);
    return request(path, signal, options);
  }
  if (!response.ok) {
    throw await refusalOf(response);
  }
  return response;
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
export async function getJson(path, signal) {
  return (await request(path, signal)).json();
}

/**
 * For users' rows, whose numbers must keep their digits.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export async function getRows(path, signal) {
  return parseExactly(await (await request(path, signal)).text());
}

/**
 * @param {string} ksql
 * @param {AbortSignal} signal
 * @param {object} session The request's properties and variables.
 * @returns {Promise<any[]>} An entity for each statement.
 */
export async function runStatements(ksql, signal, session = {}) {
  return (await request("ksql", signal, { body: { ksql, ...session } })).json();
}

/**
 * Gives the lines of a response, as many at a time as have come.
 * @param {Response} response
 */
export async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines;
  }
  yield [rest];
}

/**
 * The command that makes the same GET. It names where credentials go, and never holds them.
 * @param {string} path
 */
export function curlCommand(path) {
  const header = authorization() ?? "";
  const login = header.startsWith("Basic")
    ? '-u "$WEIR_USER" '
    : header && '-H "Authorization: Bearer $WEIR_TOKEN" ';
  return `curl ${login}${shellWord(new URL(path, BASE).href)}`;
}
