// Shows the decisions: on the cards, on the groups, and in the bar above them.

import { dropAllTargets, keepAllTargets } from "./actions.js";
import { groupStatus, hasLostEveryCopy, lostClusters } from "./copies.js";
import { canDecide, decisionOf, openRules, pressedState, surplusRules } from "./decisions.js";
import { $, counted, number } from "./dom.js";
import { canUndo, decisions, groupByPath, savedElsewhere, storageFailed } from "./memory.js";
import { standingRows } from "./saving.js";

/** Says what an action did, or nothing, and shows the decisions after it. */
export function announce(...sentences) {
  $("said").textContent = sentences.filter(Boolean).join(" ");
  showDecisions();
}

function cardRemark(entry, decision) {
  if (decision === "drop") return surplusRules(entry).length ? "No row of this file is left." : "";
  const open = decision === "open" ? [] : openRules(entry);
  return open.length ? `Kept, but still to decide: ${open.join(", ")}` : "";
}

function showCard(card) {
  const decision = decisionOf(card.entry);
  card.dataset.decision = decision;
  card.querySelector(".remark").textContent = cardRemark(card.entry, decision);
  for (const button of card.querySelectorAll(".choice button:not([value=alone])")) {
    button.setAttribute("aria-pressed", pressedState(card.entry, button.value));
    button.disabled = !canDecide(card.entry, button.value);
  }
}

function showTally() {
  const standing = groupByPath(standingRows());
  const isDrop = (lines) => lines.some(([word]) => word === "drop");
  const dropped = [...standing.values()].filter(isDrop).length;
  const warning = storageFailed ? ". This browser will not remember them, so save" : "";
  const tally = `${number(standing.size - dropped)} to keep, ${number(dropped)} to drop${warning}`;
  $("tally").textContent = standing.size ? tally : "";
  $("save").disabled = !decisions.size;
}

function showBulkButton(id, verb, count) {
  $(id).textContent = `${verb} all (${number(count)})`;
  $(id).disabled = !count;
}

function showWarnings() {
  const lost = lostClusters().size;
  $("lost").hidden = !lost;
  $("lost-text").textContent = `No copy is left of ${counted(lost, "picture")}.`;
  const lacking = savedElsewhere().length;
  $("lacking").hidden = !lacking;
  $("lacking-text").textContent =
    `You saved decisions on ${counted(lacking, "file")} that the reviewed file does not have.`;
}

export function showDecisions() {
  for (const card of document.querySelectorAll(".card")) showCard(card);
  for (const line of document.querySelectorAll(".group-status")) {
    line.textContent = groupStatus(line.cluster);
    line.classList.toggle("alarm", hasLostEveryCopy(line.cluster));
  }
  showTally();
  showWarnings();
  showBulkButton("keep-all", "Keep", keepAllTargets().length);
  showBulkButton("drop-all", "Drop", dropAllTargets().length);
  $("undo").disabled = !canUndo();
}
