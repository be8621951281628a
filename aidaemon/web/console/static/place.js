// A session's pages lie under a path of its own. Storage, unlike a cookie, belongs to one port, so
// the path is kept there, and a plain address such as /console/skills leads on to it.

const [, root, place, page] = location.pathname.match(/^(.*\/console\/)(s-[0-9a-f]{32}\/)?(.*)$/);
const kept = localStorage.getItem(root);

if (document.querySelector("meta[name=csrf-token]").content) {
  localStorage.setItem(root, place);
} else if (kept && kept !== place && page !== "sign-in") {
  location.replace(root + kept + page + location.search + location.hash);
}
