// Groups of copies: which of them stay, and how to keep just one.

import { deciding, decisionOf, dropping, keepableRules } from "./decisions.js";
import { number } from "./dom.js";
import {
  copiesIn,
  data,
  entriesAt,
  files,
  findingsOf,
  isForeign,
  partnerOf,
  ruleOf,
  rulesOf,
  savedPath,
  severityOf,
  splitsOf,
} from "./listing.js";
import { decisions } from "./memory.js";

// Their errors spare one copy, so they reject another file once that one is dropped.
const COPY_RULES = ["duplicate", "near-duplicate", "label-conflict", "placeholder", "split-leak"];

export const copiesOf = (entry) => copiesIn(files.cluster[entry]);
export const withPartner = (entry) => [entry, partnerOf(entry)].filter((each) => each >= 0);

/** Its rows are rejected, whatever is decided here. */
function isRejected(entry) {
  if (files.kept[entry]) return false;
  return withPartner(entry)
    .flatMap(findingsOf)
    .filter((finding) => severityOf(finding) !== "warning")
    .some((finding) => ![...COPY_RULES, "dropped-by-review"].includes(ruleOf(finding)));
}

/** A row also goes when its mask is dropped. `alsoDropped` holds entries that are about to be. */
function stays(entry, alsoDropped = new Set()) {
  if (isForeign(entry)) return true;
  const isDropped = (each) => alsoDropped.has(each) || decisionOf(each) === "drop";
  return !withPartner(entry).some(isDropped) && !isRejected(entry);
}

export function hasLostEveryCopy(cluster) {
  const copies = copiesIn(cluster);
  const isDropped = (entry) => withPartner(entry).some((each) => decisionOf(each) === "drop");
  return !copies.some((entry) => stays(entry)) && copies.some(isDropped);
}

const clustersOf = (entries) =>
  [...new Set(entries.flatMap(withPartner).map((entry) => files.cluster[entry]))].filter(
    (cluster) => cluster >= 0,
  );

/** The groups that the decisions have left without a copy. */
export function lostClusters() {
  const decided = [...decisions.keys()].flatMap(entriesAt);
  return new Set(clustersOf(decided).filter(hasLostEveryCopy));
}

/** For each group that would lose its last copy with these entries, the one to spare. */
export function lastCopies(entries) {
  const doomed = new Set(entries);
  // As --error split-leak does, it prefers a copy in the test split, and then in validation.
  const splitRank = (name) => data.splitOrder.indexOf(name);
  const rank = (entry) => Math.min(...splitsOf(entry).map(splitRank), data.splitOrder.length);
  const spared = [];
  for (const cluster of clustersOf(entries)) {
    const staying = copiesIn(cluster).filter((entry) => stays(entry));
    if (!staying.length || staying.some((entry) => stays(entry, doomed))) continue;
    spared.push(staying.reduce((best, entry) => (rank(entry) < rank(best) ? entry : best)));
  }
  return spared;
}

/** The copies that "Keep this one" drops. One in the same row would take this file with it. */
export function rivalsOf(entry) {
  const isRival = (other) =>
    other !== entry && partnerOf(other) !== entry && partnerOf(entry) !== other;
  return copiesOf(entry).filter((other) => savedPath(other) !== null && isRival(other));
}

export function canKeepAlone(entry) {
  return savedPath(entry) !== null && !isRejected(entry) && rivalsOf(entry).length > 0;
}

/** The changes that keep this copy, and drop the others. */
export function keepingAlone(entry) {
  // A leak that remains, such as one with --against, must still be raised.
  const rules = rulesOf(entry).filter((rule) => COPY_RULES.includes(rule) && rule !== "split-leak");
  const keepable = keepableRules(entry).filter((rule) => rules.includes(rule));
  const keep = deciding(entry, "keep", keepable.length ? keepable : ["duplicate"]);
  return [keep, ...rivalsOf(entry).map(dropping)];
}

export function groupStatus(cluster) {
  const copies = copiesIn(cluster);
  const left = copies.filter((entry) => stays(entry)).length;
  if (!left) return "No copy of this picture is left.";
  return `${number(left)} of ${number(copies.length)} copies ${left === 1 ? "stays" : "stay"}.`;
}
