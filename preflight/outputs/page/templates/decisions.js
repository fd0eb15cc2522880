// What is decided about one entry, and the lines that a new decision gives it.
// A decision is "keep", "drop", or "keep-one", which drops only a file's surplus rows.

import { $ } from "./dom.js";
import {
  copiesIn,
  data,
  files,
  findingsOf,
  isFile,
  ruleOf,
  rulesOf,
  savedPath,
  severityOf,
} from "./listing.js";
import { fitsFile, linesAt, stampOf, withoutLapsed } from "./memory.js";

/** Without those about an earlier state of the file. */
function linesOf(entry) {
  return linesAt(savedPath(entry)).filter(([, , digest]) => fitsFile(digest, entry));
}

/** The same under every rule. It is "open" if there is none. */
export function decisionOf(entry) {
  const words = linesOf(entry).map(([word]) => word);
  return ["drop", "keep-one", "keep"].find((word) => words.includes(word)) ?? "open";
}

export const isInView = (rule) => !$("rule").value || rule === $("rule").value;

export function keepableRules(entry) {
  const keepable = findingsOf(entry)
    .filter((finding) => severityOf(finding) === "warning" || ruleOf(finding) === data.keepable)
    .map(ruleOf);
  return [...new Set(keepable)];
}

/** The rules that find this one file in too many rows. */
export function surplusRules(entry) {
  const isSurplus = (rule) =>
    rule === "repeated-row" || (rule === "split-leak" && entry in data.sparedSplits);
  return rulesOf(entry).filter(isSurplus);
}

function hasDecisionFor(entry, rule) {
  const isSurplus = surplusRules(entry).includes(rule);
  return linesOf(entry).some(([word, named]) => {
    if (word === "drop") return true;
    return (word === "keep" || isSurplus) && (!named || named === rule);
  });
}

/** Once its other copies are dropped, a file that is in one split no longer leaks. */
function hasStoppedLeaking(entry) {
  if (decisionOf(entry) === "open" || entry in data.sparedSplits) return false;
  const copies = copiesIn(files.cluster[entry]);
  return copies.length > 0 && copies.every((copy) => copy === entry || decisionOf(copy) === "drop");
}

/** The warnings that the next run would raise again. */
export function openRules(entry) {
  const isSettled = (rule) =>
    hasDecisionFor(entry, rule) || (rule === "split-leak" && hasStoppedLeaking(entry));
  return keepableRules(entry).filter((rule) => !isSettled(rule));
}

export function canDecide(entry, decision) {
  if (savedPath(entry) === null) return false;
  if (decision === "drop") return isFile(entry);
  if (decision === "keep-one") {
    return surplusRules(entry).length > 0 || decisionOf(entry) === "keep-one";
  }
  return keepableRules(entry).some(isInView) || linesOf(entry).length > 0;
}

/** What D and Drop all do. Where only surplus rows are in view, the file itself must stay. */
export function dropDecisionFor(entry) {
  const inView = rulesOf(entry).filter(isInView);
  const surplus = surplusRules(entry);
  const isOnlySurplus = inView.length > 0 && inView.every((rule) => surplus.includes(rule));
  return isOnlySurplus || (!surplus.length && keptOnceByRun(entry)) ? "keep-one" : "drop";
}

/** The run has followed a keep-one, so its only finding is the rows that went. */
function keptOnceByRun(entry) {
  return decisionOf(entry) === "keep-one" && String(rulesOf(entry)) === "dropped-by-review";
}

/** A change for memory.js. Lines about another file that is saved under the same path stay. */
function changeTo(entry, lines) {
  const path = savedPath(entry);
  const others = withoutLapsed(path, linesAt(path)).filter((line) => !fitsFile(line[2], entry));
  return [path, [...others, ...lines]];
}

/** The change that adds a decision for these rules. It replaces a drop, and what they had. */
export function deciding(entry, decision, rules) {
  const others = linesOf(entry).filter(([word, rule]) => word !== "drop" && !rules.includes(rule));
  return changeTo(entry, [...others, ...rules.map((rule) => [decision, rule, stampOf(entry)])]);
}

/** What was kept of rules out of view stays, in case the drop is taken back. */
export function dropping(entry) {
  const replaced = ["", ...keepableRules(entry).filter(isInView)];
  const others = linesOf(entry).filter(
    ([word, rule]) => word === "keep" && !replaced.includes(rule),
  );
  return changeTo(entry, [...others, ["drop", "", stampOf(entry)]]);
}

/** The change for a decision on one card. What was kept of rules out of view stays kept. */
export function choosing(entry, decision) {
  if (decision === "drop") return dropping(entry);
  const rules = decision === "keep" ? keepableRules(entry).filter(isInView) : surplusRules(entry);
  return deciding(entry, decision, rules);
}

export function takingBack(entry, decision) {
  const keptInView = linesOf(entry).some(([word, rule]) => word === "keep" && isInView(rule));
  const goes = ([word, rule]) =>
    word === decision && (word !== "keep" || !keptInView || isInView(rule));
  const lines = linesOf(entry).filter((line) => !goes(line));
  return changeTo(entry, lines);
}

/** As aria-pressed says it. A file that was kept for other rules than those in view is "mixed". */
export function pressedState(entry, decision) {
  if (decisionOf(entry) !== decision) return "false";
  return decision === "keep" && openRules(entry).some(isInView) ? "mixed" : "true";
}
