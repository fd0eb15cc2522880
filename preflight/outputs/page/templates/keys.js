// The keyboard.

import { decide, dropAll, keepAll, keepOne, undoLast } from "./actions.js";
import { canKeepAlone, copiesOf } from "./copies.js";
import { canDecide, dropDecisionFor } from "./decisions.js";
import { $ } from "./dom.js";
import { current, enlarge, position, sequence, step } from "./large.js";
import { showMore } from "./list.js";

function moveFocus(from, key) {
  const cards = [...$("cards").querySelectorAll(".card")];
  const forwards = key === "ArrowRight" || key === "ArrowDown";
  if (forwards && cards.length - cards.indexOf(from) < 12) showMore();
  const ahead = forwards
    ? cards.slice(cards.indexOf(from) + 1)
    : cards.slice(0, cards.indexOf(from)).reverse();
  const here = from.getBoundingClientRect();
  const isInColumn = (other) => {
    const there = other.getBoundingClientRect();
    return there.top !== here.top && Math.abs(there.left - here.left) < here.width * 0.6;
  };
  const isVertical = key === "ArrowDown" || key === "ArrowUp";
  (isVertical ? ahead.find(isInColumn) : ahead[0])?.firstChild.focus();
}

/** Returns whether the key decided something about the entry. */
function decideByKey(key, entry) {
  const decision = { k: "keep", d: dropDecisionFor(entry), o: "keep-one" }[key];
  if (key === "o" && canKeepAlone(entry)) keepOne(entry);
  else if (decision && canDecide(entry, decision)) decide(entry, decision);
  else return false;
  return true;
}

/** After "Keep this one", the next card to look at is the first that is no copy of it. */
const isSettledBy = (key, entry) => (other) => key === "o" && copiesOf(entry).includes(other);

/** Returns whether the key was used. */
function onKeyInLargeView(key) {
  if (decideByKey(key, current)) {
    const isSettled = isSettledBy(key, current);
    const ahead = sequence.slice(position + 1).find((entry) => !isSettled(entry));
    if (ahead !== undefined) enlarge(ahead);
  } else if (key === "ArrowRight") step(1);
  else if (key === "ArrowLeft") step(-1);
  else if (key === "m") $("masks").click();
  else if (key === "b") $("boxes").click();
  else return false;
  return true;
}

/** Returns whether the key was used. */
function onKeyAmongCards(key, event) {
  const focused = event.target.closest("#cards .card");
  if (key === "/") $("search").focus();
  else if (key === "k" && event.shiftKey) keepAll(true);
  else if (key === "d" && event.shiftKey) dropAll(true);
  else if (!focused) return false;
  else if (key.startsWith("Arrow")) moveFocus(focused, key);
  else if (["k", "d", "o"].includes(key)) {
    decideByKey(key, focused.entry);
    const isSettled = isSettledBy(key, focused.entry);
    const settled = [...focused.parentElement.children].filter((card) => isSettled(card.entry));
    moveFocus(settled.at(-1) ?? focused, "ArrowRight");
  } else return false;
  return true;
}

export function onKey(event) {
  const isTyping = event.target.matches("input[type=search], select");
  if (isTyping || $("question").open || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  let isUsed = true;
  if (key === "u") undoLast();
  else if ($("large").open) isUsed = onKeyInLargeView(key);
  else isUsed = onKeyAmongCards(key, event);
  if (isUsed) event.preventDefault();
}
