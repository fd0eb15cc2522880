// The filters, and the list of cards that pass them.

import { groupStatusLine, MOST_COPIES, makeCard } from "./cards.js";
import { lostClusters } from "./copies.js";
import { decisionOf, openRules } from "./decisions.js";
import { $, counted, element, number } from "./dom.js";
import {
  classesOf,
  copiesIn,
  entryCount,
  files,
  findings,
  findingsOf,
  isFile,
  items,
  ruleOf,
  ruleOrder,
  severityOf,
  splitsOf,
} from "./listing.js";
import { showDecisions } from "./status.js";

const CARDS_AT_ONCE = 60;

export let matches = []; // The entries that pass the filters, in the order in which they are shown.
let groups = []; // The same, with copies of one picture together.
let groupsShown = 0;

function decisionFilter(choice) {
  if (choice === "lost") {
    const lost = lostClusters();
    return (entry) => lost.has(files.cluster[entry]);
  }
  if (choice === "part") {
    return (entry) => decisionOf(entry) !== "open" && openRules(entry).length > 0;
  }
  return (entry) => decisionOf(entry).startsWith(choice); // "keep" takes in "keep-one".
}

/** Sets each filter that `values` names, and clears the others. */
export function filterBy(values) {
  for (const control of $("filters").querySelectorAll("input, select")) {
    control.value = values[control.id] ?? "";
  }
  filter();
}

export function filter() {
  const [rule, severity, label, split, decision] = "rule severity class split decision"
    .split(" ")
    .map((id) => $(id).value);
  const fold = (text) => text.normalize().toLowerCase().replaceAll("\\", "/");
  const search = fold($("search").value.trim());
  const hasDecision = decisionFilter(decision);
  const passes = (entry) =>
    (!search || fold(files.path[entry]).includes(search)) &&
    (!label || classesOf(entry).includes(label)) &&
    (!split || splitsOf(entry).includes(split)) &&
    (!decision || hasDecision(entry));
  const byRule = new Map(ruleOrder.map((name) => [name, []]));
  findings.entry.forEach((_, finding) => {
    if ((!rule || ruleOf(finding) === rule) && (!severity || severityOf(finding) === severity)) {
      byRule.get(ruleOf(finding)).push(finding);
    }
  });
  const [seen, byCluster] = [new Uint8Array(entryCount), new Map()];
  groups = [];
  for (const finding of [...byRule.values()].flat()) {
    const entry = findings.entry[finding];
    // A dropped file is no longer found to be a copy, but it is still judged beside its group.
    const wasDropped = ruleOf(finding) === "dropped-by-review";
    const cluster = wasDropped ? files.cluster[entry] : findings.cluster[finding];
    if (seen[entry] || !passes(entry)) continue;
    seen[entry] = 1;
    const group = byCluster.get(cluster) ?? { cluster, entries: [] };
    if (group.entries.push(entry) === 1) groups.push(group);
    if (cluster >= 0) byCluster.set(cluster, group);
    if (group.entries.length === CARDS_AT_ONCE) byCluster.delete(cluster);
  }
  const seeksAnyFile = search || (decision && decision !== "open");
  if (!rule && (severity === "ok" || (!severity && seeksAnyFile))) {
    for (let entry = 0; entry < items.length; entry++) {
      if (!findingsOf(entry).length && passes(entry))
        groups.push({ cluster: -1, entries: [entry] });
    }
  }
  matches = groups.flatMap((group) => group.entries);
  for (const article of document.querySelectorAll("article")) {
    article.classList.toggle("chosen", article.id === rule);
  }
  const noun = matches.every(isFile) ? "file" : "result";
  $("count").textContent = counted(matches.length, noun);
  groupsShown = 0;
  $("cards").replaceChildren();
  showMore();
}

export function showMore() {
  for (let added = 0; added < CARDS_AT_ONCE && groupsShown < groups.length; groupsShown++) {
    const { cluster, entries } = groups[groupsShown];
    const cards = entries.map((entry) => makeCard(entry, false));
    // Copies that the filters leave out are needed to judge the others.
    const others = copiesIn(cluster).filter((entry) => !entries.includes(entry));
    for (const entry of others.slice(0, Math.max(MOST_COPIES - entries.length, 0))) {
      cards.push(makeCard(entry, false));
    }
    if (cards.length > 1) {
      $("cards").append(element("div", { className: "group" }, ...cards, groupStatusLine(cluster)));
    } else {
      $("cards").append(cards[0]);
    }
    added += entries.length;
  }
  const left = groups.slice(groupsShown).reduce((sum, group) => sum + group.entries.length, 0);
  $("more").textContent = `Show more (${number(left)} left)`;
  $("more").hidden = !left;
  showDecisions();
}
