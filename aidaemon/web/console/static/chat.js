// Keeps the conversation on the page the same as the one in the store.

import "./composer.js";
import { Unreachable, fetchPage, showConnection } from "./net.js";

const RETRY_MS = 1000;
// The daemon sends something at least every 15 seconds.
const SILENCE_MS = 40_000;

const thread = document.getElementById("thread");
const scroller = document.getElementById("scroller");
// What each entry was made from. Those that are the same stay, with their focus and selection.
const sources = new WeakMap([...thread.children].map((entry) => [entry, entry.outerHTML]));
let stream, timer;
let following = true;

function showThread(html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const entries = [...fresh.children];
  let changed = false;
  for (const old of [...thread.children]) if (!fresh.getElementById(old.id)) old.remove();
  entries.forEach((entry, index) => {
    const old = document.getElementById(entry.id);
    if (old && sources.get(old) === entry.outerHTML) return;
    sources.set(entry, entry.outerHTML);
    if (old) old.replaceWith(entry);
    else thread.insertBefore(entry, thread.children[index] ?? null);
    if (entry.dataset.status !== "open") announce(entry);
    changed ||= !old || old.dataset.status !== entry.dataset.status;
  });
  if (changed) refreshList().catch(() => {});
}

function announce(entry) {
  const reply = entry.querySelector(".prose");
  document.getElementById("announcer").textContent = reply ? "A reply has come." : "";
}

async function refreshList() {
  const page = await fetchPage(location.href);
  for (const id of ["thread-list", "subject"]) {
    document.getElementById(id).replaceWith(page.getElementById(id));
  }
}

function connectIn(ms) {
  clearTimeout(timer);
  timer = setTimeout(connect, ms);
}

function connect() {
  stream?.close();
  // A browser allows few connections to one host, so a hidden tab gives its own back.
  if (document.hidden) return;
  stream = new EventSource(thread.dataset.events);
  connectIn(SILENCE_MS);
  stream.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    showConnection(true);
    connectIn(SILENCE_MS);
    if (event.thread) showThread(event.thread);
    const draft = document.getElementById(`draft-${event.turn}`);
    if (draft) draft.innerHTML = event.draft;
  };
  stream.onerror = async () => {
    stream.close();
    showConnection(false);
    const failure = await fetchPage(location.href).then(() => null, (error) => error);
    // The daemon is there and refuses, as after a sign-out. Its page says why.
    if (failure && !(failure instanceof Unreachable)) location.reload();
    else connectIn(RETRY_MS);
  };
}

let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const { scrollHeight, scrollTop, clientHeight } = scroller;
  following = scrollHeight - scrollTop - clientHeight < 60 || (following && scrollTop >= lastTop);
  lastTop = scrollTop;
});
const sizes = new ResizeObserver(() => following && (scroller.scrollTop = scroller.scrollHeight));
sizes.observe(thread);
sizes.observe(scroller);
document.addEventListener("sent", () => (following = true));
document.addEventListener("visibilitychange", connect);
connect();
