// The Authorization header: asking for it, and keeping it for this tab alone.

import { html } from "./dom.js";
import { field, form, notice } from "./widgets.js";

const KEY = "weir.authorization";

/** @type {Promise<void> | null} */
let asking = null;

export function authorization() {
  return sessionStorage.getItem(KEY);
}

export function signOut() {
  sessionStorage.removeItem(KEY);
  location.reload();
}

/**
 * @param {string} user
 * @param {string} secret
 */
function headerFor(user, secret) {
  if (!user) {
    return `Bearer ${secret.trim()}`;
  }
  const bytes = new TextEncoder().encode(`${user}:${secret}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

/** @param {() => void} done */
function showDialog(done) {
  const user = html("input", { autocomplete: "username", autocapitalize: "none" });
  const secret = html("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
  });
  const dialog = html("dialog", { class: "card", "aria-label": "Sign in", closedby: "none" });
  const submit = () => {
    const header = headerFor(user.value, secret.value);
    if (/[^ -~]/.test(header)) {
      secret.setCustomValidity("A token has only ASCII characters. A password needs its user.");
      secret.reportValidity();
      return;
    }
    sessionStorage.setItem(KEY, header);
    dialog.remove();
    dispatchEvent(new Event("signin"));
    done();
  };
  const parts = [
    html("h1", {}, ["Sign in"]),
    authorization() !== null && notice("Weir did not accept those credentials.", "bad"),
    field("User", user, "Leave it empty for a token."),
    field("Password or token", secret),
    html("button", { class: "primary" }, ["Sign in"]),
  ];

  sessionStorage.removeItem(KEY);
  dialog.append(form(parts, submit));
  dialog.addEventListener("input", () => secret.setCustomValidity(""));
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  dialog.addEventListener("close", () => dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Resolves once there is another header to try. Requests that are refused together share a dialog.
 * @param {string | null} refused
 */
export async function askForCredentials(refused) {
  if (!asking && authorization() === refused) {
    asking = new Promise((resolve) => showDialog(() => resolve(null))).then(() => {
      asking = null;
    });
  }
  await asking;
}
