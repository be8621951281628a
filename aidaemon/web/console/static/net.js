// Talking to the daemon, and saying so when that fails.

const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export class Unreachable extends Error {
  message = "The daemon can't be reached. Nothing you typed is lost; try again in a moment.";
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function showConnection(up) {
  const banner = document.getElementById("connection");
  if (banner) banner.textContent = up ? "" : "Connection lost. Trying again…";
}

async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
  });
  if (response?.ok) return response;
  const explained = await response?.json().catch(() => null);
  if (explained?.error) throw new Error(explained.error.message);
  // A proxy answers in the daemon's place while that is down.
  if (!response || response.status > 500) throw new Unreachable();
  if (response.status === 401) throw new Error("You are signed out. Run `aidaemon console`.");
  throw new Error(`That was refused with status ${response.status}. Reload the page to see why.`);
}

export const get = (url, signal) => request(url, { signal });

export function post(url, fields, signal) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrfToken };
  return request(url, { method: "POST", headers, body: JSON.stringify(fields), signal });
}

export async function fetchPage(url, signal) {
  return new DOMParser().parseFromString(await (await get(url, signal)).text(), "text/html");
}
