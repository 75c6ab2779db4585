// The frame: which page the address names, the theme, and signing out.

import { showConnectors } from "./connectors-page.js";
import { authorization, signOut } from "./credentials.js";
import { html } from "./dom.js";
import { showFlow } from "./flow-page.js";
import { showMetrics } from "./metrics-page.js";
import { succession } from "./poll.js";
import { showSql } from "./sql-page.js";
import { showViews } from "./views-page.js";
import { notice } from "./widgets.js";

const THEME_KEY = "weir.theme";

/** @type {Map<string, Page>} */
const PAGES = new Map([
  ["flow", showFlow],
  ["views", showViews],
  ["sql", showSql],
  ["metrics", showMetrics],
  ["connectors", showConnectors],
]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const nextPage = succession(new AbortController().signal);

async function navigate() {
  const [, wanted, name] = location.hash.split("/");
  const page = PAGES.has(wanted) ? wanted : "flow";
  const root = html("div", { class: "stack" });

  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${page}` ? "page" : null;
    if (link.ariaCurrent) {
      document.title = `${link.textContent} · Weir`;
    }
  }
  main.replaceChildren(root);
  try {
    await PAGES.get(page)?.(root, name ? decodeURIComponent(name) : undefined, nextPage());
  } catch (error) {
    root.append(notice(/** @type {Error} */ (error).message, "bad"));
  }
}

function offerThemes() {
  const chooser = /** @type {HTMLSelectElement} */ (document.getElementById("theme"));
  const apply = () => document.documentElement.style.setProperty("color-scheme", chooser.value);

  chooser.value = localStorage.getItem(THEME_KEY) ?? chooser.value;
  apply();
  chooser.addEventListener("change", () => {
    localStorage.setItem(THEME_KEY, chooser.value);
    apply();
  });
}

function offerSignOut() {
  const control = /** @type {HTMLElement} */ (document.getElementById("sign-out"));

  control.hidden = !authorization();
  control.addEventListener("click", signOut);
  addEventListener("signin", () => (control.hidden = false));
}

offerThemes();
offerSignOut();
navigate();
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  navigate();
});
