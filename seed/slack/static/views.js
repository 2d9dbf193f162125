// App Home and the open modal.

import { drawBlock, valueOf } from "./blocks.js";
import { $, h, sync } from "./dom.js";
import { act, store } from "./store.js";
import { plain } from "./text.js";

const dialog = $("#modal");
let refusal = {};

function drawView(parent, view, errors = {}) {
  const items = view.blocks.map((block) => {
    const error = errors[block.block_id];
    return [[view.id, block, error], () => drawBlock({ view: view.id }, block, error)];
  });
  sync(parent, items);
}

export function drawHome() {
  const [parent, view] = [$("#home .blocks"), store.world.home];
  if (view) drawView(parent, view);
  else sync(parent, [["empty", () => h("div.context", {}, "Waiting for the app…")]]);
}

export function drawModal() {
  const view = store.world.modal;
  if (!view) return dialog.close();
  $("#modal-title").textContent = plain(view.title);
  $("#modal-close").textContent = view.close ? plain(view.close) : "Cancel";
  $("#modal-submit").textContent = view.submit ? plain(view.submit) : "";
  $("#modal-submit").hidden = !view.submit;
  drawView($("#modal .blocks"), view, refusal.hash === view.hash ? refusal.errors : {});
  if (!dialog.open) dialog.showModal();
}

dialog.onsubmit = async (event) => {
  event.preventDefault();
  const view = store.world.modal;
  const entry = (block) => [block.block_id, valueOf({ view: view.id }, block, block.element)];
  const inputs = view.blocks.filter((block) => block.type === "input");
  $("#modal-submit").disabled = true;
  const result = await act({ do: "submit", values: Object.fromEntries(inputs.map(entry)) });
  $("#modal-submit").disabled = false;
  refusal = { hash: view.hash, errors: result?.answer?.errors };
  drawModal();
  dialog.querySelector(".invalid")?.scrollIntoView({ block: "nearest" });
};

dialog.oncancel = $("#modal-close").onclick = (event) => {
  event.preventDefault();
  act({ do: "close" });
};
