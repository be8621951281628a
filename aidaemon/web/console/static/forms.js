// Forms are posted by script, so that an error leaves all that was typed where it is.

import { post } from "./net.js";

const UNSAVED = "Your edits are not saved, and would be left out.";

const edited = new Set();
let toastTimer;

export const fieldsOf = (form) => Object.fromEntries(new FormData(form));

// The daemon's messages put commands between backticks.
function write(element, message) {
  const parts = message.split("`").map((text, index) => {
    return Object.assign(document.createElement(index % 2 ? "code" : "span"), { textContent: text });
  });
  element.replaceChildren(...(message ? parts : []));
}

export function toast(message, bad = false) {
  const element = document.getElementById("toast");
  element.classList.toggle("bad", bad);
  write(element, message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => write(element, ""), 4000 + 60 * message.length);
}

export function showProblem(form, message) {
  const place = form.querySelector("[data-problem]");
  if (place) {
    place.hidden = !message;
    write(place, message);
    if (message) place.scrollIntoView({ block: "nearest" });
  } else if (message) {
    toast(message, true);
  }
}

export const discardEdits = () => edited.clear();

function ask(question, verb) {
  const dialog = document.getElementById("ask");
  dialog.querySelector("#question").textContent = question;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function submit(form, button) {
  if (form.ariaBusy) return;
  // Accepting a candidate would otherwise apply its old text, with the edited one in view.
  const unsaved = edited.size && !edited.has(form) ? UNSAVED : "";
  const question = `${form.dataset.ask ?? ""} ${unsaved}`.trim();
  if (question && !(await ask(question, button.textContent))) return;
  form.ariaBusy = "true";
  const release = () => (form.ariaBusy = null);
  showProblem(form, "");
  try {
    const response = await post(form.getAttribute("action"), fieldsOf(form));
    const { message, then, parts = {} } = await response.json();
    discardEdits();
    for (const id in parts) document.getElementById(id).innerHTML = parts[id];
    if (Object.keys(parts).length || "stay" in form.dataset) {
      release();
      return toast(message);
    }
    // Until the next page has come, a second press would do the same again.
    addEventListener("pagehide", release, { once: true });
    sessionStorage.toast = message;
    if (then) location.assign(then);
    else location.reload();
  } catch (error) {
    release();
    showProblem(form, error.message);
  }
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  // A form that only searches has done so already, as it was typed in.
  if (event.target.role !== "search") submit(event.target, event.submitter);
});

function openAfresh(dialog) {
  const form = dialog.querySelector("form");
  form.reset();
  showProblem(form, "");
  dialog.showModal();
}

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-open]");
  if (opener) openAfresh(document.getElementById(opener.dataset.open));
  target.closest("[data-close]")?.closest("dialog").close();
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-guard]")) edited.add(target.form);
});

addEventListener("beforeunload", (event) => edited.size && event.preventDefault());

toast(sessionStorage.toast ?? "");
delete sessionStorage.toast;
