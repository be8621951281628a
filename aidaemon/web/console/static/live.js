// Parts of a page that follow a form as it is filled in, or follow the daemon as it works.

import { fieldsOf, toast } from "./forms.js";
import { Unreachable, fetchPage, pause, post, showConnection } from "./net.js";

const TYPING_MS = 150;
const RETRY_MS = 2000;
const REFRESH_MS = 3000;

async function resultsOf(form, signal) {
  const fields = fieldsOf(form);
  if (form.dataset.from) return (await post(form.dataset.from, fields, signal)).text();
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  const page = await fetchPage(`?${query}`, signal);
  history.replaceState(null, "", `?${query}`);
  return page.getElementById(form.dataset.live).innerHTML;
}

function follow(form) {
  let latest;
  async function update(delay) {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    await pause(delay);
    try {
      document.getElementById(form.dataset.live).innerHTML = await resultsOf(form, signal);
      showConnection(true);
    } catch (error) {
      if (signal.aborted) return;
      showConnection(!(error instanceof Unreachable));
      if (error instanceof Unreachable) update(RETRY_MS);
      else toast(error.message, true);
    }
  }
  form.addEventListener("input", () => update(TYPING_MS));
  if (form.dataset.from) update(0);
}

async function keepFresh(part) {
  let shown = part.innerHTML;
  const inUse = () =>
    part.contains(document.activeElement) ||
    document.querySelector("dialog[open], details[open]") ||
    !getSelection().isCollapsed;
  while (part.matches("[data-refresh]")) {
    await pause(REFRESH_MS);
    if (document.hidden) continue;
    try {
      const address = location.href;
      const fresh = (await fetchPage(address)).getElementById(part.id);
      showConnection(true);
      if (!fresh || address !== location.href || inUse()) continue;
      if (fresh.innerHTML !== shown) part.innerHTML = shown = fresh.innerHTML;
      part.toggleAttribute("data-refresh", fresh.matches("[data-refresh]"));
    } catch (error) {
      showConnection(!(error instanceof Unreachable));
    }
  }
}

document.querySelectorAll("form[data-live]").forEach(follow);
document.querySelectorAll("[data-refresh]").forEach(keepFresh);
