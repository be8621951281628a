// Watches for a change to the file while it is being edited.

import { discardEdits, showProblem } from "./forms.js";
import "./live.js";
import { Unreachable, get, showConnection } from "./net.js";

const LOOK_MS = 1500;

const form = document.getElementById("editor");
const changes = document.getElementById("changes");
const { name, revision } = form.elements;
let shown = "";

async function look() {
  if (document.hidden) return;
  const base = revision.value;
  try {
    const response = await get(`changes?${new URLSearchParams({ name: name.value, revision: base })}`);
    const html = await response.text();
    showConnection(true);
    // During a save, the change that is found is our own.
    if (html !== shown && base === revision.value && !form.ariaBusy) changes.innerHTML = shown = html;
  } catch (error) {
    showConnection(!(error instanceof Unreachable));
  }
}

changes.addEventListener("click", ({ target }) => {
  if ("reload" in target.dataset) {
    discardEdits();
    form.reset();
    location.reload();
  } else if (target.dataset.revision) {
    revision.value = target.dataset.revision;
    changes.innerHTML = shown = "";
    showProblem(form, "");
    form.elements.text.focus();
  }
});

setInterval(look, LOOK_MS);
