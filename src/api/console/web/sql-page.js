// The SQL editor and its results.

import { Refusal } from "./client.js";
import { html } from "./dom.js";
import { Editor } from "./editor.js";
import { succession } from "./poll.js";
import { Session } from "./session.js";
import { button, notice } from "./widgets.js";

// These outlast the page. They are never stored, because a statement may hold a password.
const editor = new Editor();
const session = new Session();
let output = html("div");

/** @param {unknown} error */
function report(error) {
  output.append(notice(/** @type {Error} */ (error).message, "bad"));
  if (error instanceof Refusal && typeof error.body.line === "number") {
    editor.pointAt(error.body.line, error.body.column);
  }
}

/** @type {Page} */
export async function showSql(root, _name, signal) {
  const nextRun = succession(signal);
  const stopButton = button("Stop", stop);

  function stop() {
    nextRun();
    if (document.activeElement === stopButton) {
      editor.area.focus();
    }
    stopButton.disabled = true;
  }

  async function run() {
    const running = nextRun();
    const fresh = html("div", { class: "stack" });

    output.replaceWith(fresh);
    output = fresh;
    stopButton.disabled = false;
    await session
      .run(editor.script(), fresh, running)
      .catch((error) => running.aborted || report(error));
    if (!running.aborted) {
      stop();
    }
  }

  stopButton.disabled = true;
  root.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      run();
    } else if (event.key === "Escape") {
      stop();
    }
  });
  const help = "Ctrl+Enter runs the selection, or else all. EMIT CHANGES keeps a query going.";
  root.append(
    html("h1", { class: "row heading" }, ["SQL"]),
    html("div", { class: "card stack" }, [
      editor.element,
      html("div", { class: "row" }, [
        button("Run", run, "primary"),
        stopButton,
        html("span", { class: "muted" }, [help]),
      ]),
    ]),
    output,
  );
  editor.area.focus();
}
