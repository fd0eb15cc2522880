// Connects the page's controls, and starts it. script.py joins this with the modules it imports.

import { dropAll, keepAll, undoLast } from "./actions.js";
import { $ } from "./dom.js";
import { onKey } from "./keys.js";
import { current, enlarge, masksShown, step } from "./large.js";
import { filter, filterBy, showMore } from "./list.js";
import { data, isMask, items } from "./listing.js";
import { followOtherTabs, rememberFile, restore } from "./memory.js";
import { load, save, settleSavedElsewhere } from "./saving.js";
import { showDecisions } from "./status.js";

function wireSample() {
  const tiles = [...document.querySelectorAll("#kept .pf-tile")];
  const entries = tiles.map((tile) => items.indexOf(Number(tile.dataset.item)));
  const listed = entries.filter((entry) => entry >= 0);
  tiles.forEach((tile, n) => {
    if (entries[n] < 0) return;
    const onclick = () => enlarge(entries[n], listed);
    const onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      onclick();
    };
    Object.assign(tile, { tabIndex: 0, role: "button", onclick, onkeydown });
  });
}

for (const [id, { texts }] of Object.entries({ class: data.classes, split: data.splits })) {
  const order = new Intl.Collator("en", { numeric: true }).compare;
  for (const text of texts.toSorted(order).slice(0, 25000)) $(id).add(new Option(text, text));
  $(id).parentElement.hidden = !texts.length;
}
for (const link of document.querySelectorAll("[data-rule], [data-severity]")) {
  link.href = "#review";
  link.onclick = () => filterBy(link.dataset);
}
const clicks = {
  "keep-all": () => keepAll(false),
  "drop-all": () => dropAll(false),
  undo: undoLast,
  save,
  load: () => $("file").click(),
  "show-lost": () => filterBy({ decision: "lost" }),
  "show-lacking": settleSavedElsewhere,
  more: showMore,
  previous: () => step(-1),
  next: () => step(1),
  masks: () => {
    masksShown[isMask(current)] = $("masks").checked;
    enlarge(current);
  },
  boxes: () => enlarge(current),
  close: () => $("large").close(),
};
for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", action);
$("filters").addEventListener("input", filter);
document.addEventListener("keydown", onKey);
$("file").addEventListener("change", () => {
  const [file] = $("file").files;
  $("file").value = ""; // So that the same file can be chosen again.
  if (file) load(file);
});
followOtherTabs(showDecisions);
rememberFile();
restore();
wireSample();
filter();
document.querySelector("main").classList.add("ready");
