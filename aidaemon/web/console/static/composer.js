// Writing and sending a message. It has an id of its own, so sending it twice does no harm.

import { showProblem } from "./forms.js";
import { Unreachable, pause, post, showConnection } from "./net.js";

const RETRY_MS = 1000;

const form = document.getElementById("composer");
let files = [];

// crypto.randomUUID is missing where a page is served without TLS.
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} can't be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

function setFiles(chosen) {
  const { files: most, bytes } = form.dataset;
  if (chosen.length > most || chosen.reduce((sum, file) => sum + file.size, 0) > bytes) {
    return showProblem(form, `A message takes up to ${most} files, of ${bytes / 1e6} MB in all.`);
  }
  files = chosen;
  const chips = files.map((file) =>
    Object.assign(document.createElement("button"), {
      type: "button",
      className: "small",
      textContent: `${file.name} ×`,
      ariaLabel: `Remove ${file.name}`,
      onclick: () => setFiles(files.filter((other) => other !== file)),
    }),
  );
  document.getElementById("chosen").replaceChildren(...chips);
}

async function deliver(message) {
  for (;;) {
    try {
      return await post("chat/send", message);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      showConnection(false);
      await pause(RETRY_MS);
    }
  }
}

function setUp() {
  const box = form.elements.text;
  const picker = document.getElementById("picker");
  const key = `draft ${form.dataset.chat}`;
  // The id is kept with the text, so that it is the same message even after a reload.
  let draft = JSON.parse(sessionStorage.getItem(key)) ?? { id: newId(), text: "" };

  function keep(text) {
    draft = { id: newId(), text };
    sessionStorage.setItem(key, JSON.stringify(draft));
  }

  function addFiles(event, added) {
    if (!added.length || form.ariaBusy) return;
    event.preventDefault();
    setFiles([...files, ...added]);
    keep(box.value);
  }

  box.value = draft.text;
  box.oninput = () => keep(box.value);
  box.onpaste = (event) => addFiles(event, event.clipboardData.files);
  box.onkeydown = (event) => {
    const hasKeyboard = matchMedia("(hover: hover)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    form.requestSubmit();
  };
  document.getElementById("attach").onclick = () => picker.click();
  picker.onchange = (event) => {
    addFiles(event, picker.files);
    picker.value = "";
  };
  document.ondragover = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
  document.ondrop = (event) => addFiles(event, event.dataTransfer.files);

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy || !(box.value.trim() || files.length)) return;
    form.ariaBusy = box.readOnly = true;
    showProblem(form, "");
    try {
      const attached = await Promise.all(files.map(encoded));
      await deliver({ chat: form.dataset.chat, id: draft.id, text: box.value, files: attached });
      keep((box.value = ""));
      setFiles([]);
      document.dispatchEvent(new Event("sent"));
    } catch (error) {
      showProblem(form, error.message);
    } finally {
      form.ariaBusy = null;
      box.readOnly = false;
    }
  };
}

if (form) setUp();
