// The link's code is after the #, where only this page can read it.

const form = document.getElementById("sign-in");

function takeCode() {
  if (!location.hash || !location.pathname.endsWith("/sign-in")) return;
  form.elements.code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.hidden = false;
  document.getElementById("how").hidden = true;
  form.querySelector("button").focus();
}

addEventListener("hashchange", takeCode);
takeCode();
