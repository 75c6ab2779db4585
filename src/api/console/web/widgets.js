// The small parts that several pages use.

import { fill, html, setText } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
const TONES = {
  live: "good",
  running: "good",
  backfilling: "busy",
  loading: "busy",
  restarting: "busy",
  unassigned: "busy",
  failed: "bad",
};

let fieldCount = 0;

/** @param {string | undefined} state */
export function toneOf(state) {
  return TONES[state ?? ""] ?? "none";
}

/** @param {string | undefined} state */
export function badge(state) {
  return state ? html("span", { class: "badge", "data-tone": toneOf(state) }, [state]) : null;
}

/**
 * @param {string} text
 * @param {"good" | "busy" | "bad"} tone
 */
export function notice(text, tone) {
  const role = tone === "bad" ? "alert" : "status";
  return html("p", { class: "notice", role, "data-tone": tone }, [text]);
}

/** A place for what has gone wrong. While it is empty it takes no room. */
export function troubleBox() {
  const element = notice("", "bad");
  /** @param {unknown} trouble An error, a text, or null to clear it. */
  const show = (trouble) =>
    setText(element, trouble instanceof Error ? trouble.message : String(trouble ?? ""));
  return { element, show };
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {string} [look]
 */
export function button(label, action, look) {
  const element = html("button", { type: "button", class: look }, [label]);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {Child[]} children
 * @param {() => void} submit
 */
export function form(children, submit) {
  const element = html("form", { class: "stack" }, children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string | null} [help]
 */
export function field(label, control, help) {
  control.id = `field-${++fieldCount}`;
  if (help) {
    control.setAttribute("aria-describedby", `${control.id}-help`);
  }
  return html("div", { class: "field" }, [
    html("label", { for: control.id }, [label]),
    control,
    help && html("small", { id: `${control.id}-help` }, [help]),
  ]);
}

/**
 * @param {string} label
 * @param {HTMLInputElement} box
 */
export function tick(label, box) {
  return html("label", { class: "tick" }, [box, label]);
}

/**
 * @param {[value: string, label: string][]} choices
 * @param {string} [label] For one that is not in a field.
 */
export function select(choices, label) {
  const options = choices.map(([value, text]) => html("option", { value }, [text]));
  return html("select", { "aria-label": label }, options);
}

/**
 * A text to copy. Only a secure origin has the clipboard, so elsewhere the button selects it.
 * @param {string} label
 */
export function snippet(label) {
  const text = html("pre");
  const copy = async () => {
    getSelection()?.selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent);
  };
  const element = html("div", { class: "snippet", role: "group", "aria-label": label }, [
    text,
    button(isSecureContext ? "Copy" : "Select", copy, "quiet"),
  ]);
  return { element, show: (/** @type {string} */ value) => setText(text, value) };
}

/**
 * @param {string} page
 * @param {string} [name]
 */
export function linkTo(page, name) {
  return name === undefined ? `#/${page}` : `#/${page}/${encodeURIComponent(name)}`;
}

/**
 * Links to the objects of a page. They are made again only when they differ, and keep the focus.
 * @param {string} page
 * @param {string} label
 * @param {string | undefined} current
 */
export function menu(page, label, current) {
  const element = html("nav", { class: "card menu", "aria-label": label });
  let shown = "";

  /** @param {{name: string, state?: string}[]} items */
  function show(items) {
    const summary = JSON.stringify(items.map(({ name, state }) => [name, state]));
    if (summary === shown) {
      return;
    }
    shown = summary;
    const focused = element.querySelector(":focus")?.getAttribute("href");
    const links = items.map(({ name, state }) =>
      html("a", { href: linkTo(page, name), "aria-current": name === current && "page" }, [
        html("span", {}, [name]),
        badge(state),
      ]),
    );
    fill(element, links);
    links.find((link) => link.getAttribute("href") === focused)?.focus();
  }
  return { element, show };
}

/**
 * @param {string} text
 * @param {string} page
 * @param {string} advice
 */
export function emptyCard(text, page, advice) {
  return html("p", { class: "card empty" }, [
    `${text} `,
    html("a", { href: linkTo(page) }, [advice]),
  ]);
}
