// The card of one entry.

import { keepOne, toggle } from "./actions.js";
import { canKeepAlone } from "./copies.js";
import { canDecide, surplusRules } from "./decisions.js";
import { $, element, few } from "./dom.js";
import { paint } from "./drawing.js";
import { enlarge } from "./large.js";
import {
  classesOf,
  data,
  files,
  findings,
  findingsOf,
  isFile,
  isMask,
  pictureOf,
  ruleOf,
  savedPath,
  severityOf,
  splitsOf,
  textOf,
  worstFirst,
} from "./listing.js";

export const MOST_COPIES = 8; // Side by side.

function absence(entry) {
  if (!isFile(entry)) return "not about one file";
  if (!files.found[entry]) return "no file";
  return files.leftOut[entry] ? "picture not in this page" : "no picture";
}

function belongs(entry) {
  const role = files.role[entry] > 0 && data.roles[files.role[entry]][0];
  const foreign = files.role[entry] < 0 && "other manifest";
  return [role, foreign, few(classesOf(entry)), few(splitsOf(entry))].filter(Boolean).join(" · ");
}

function keepOneLabel(entry) {
  if (!surplusRules(entry).length) return "Drop extra rows";
  return entry in data.sparedSplits ? `Keep only in ${data.sparedSplits[entry]}` : "Keep one row";
}

function choiceButtons(entry) {
  const button = (value, label, title, onclick = () => toggle(entry, value)) =>
    element("button", { value, title, onclick }, label);
  const hasSurplus = canDecide(entry, "keep-one");
  return [
    canKeepAlone(entry) &&
      button("alone", "Keep this one", "Drops the other copies", () => keepOne(entry)),
    hasSurplus && button("keep-one", keepOneLabel(entry), "Drops the file's extra rows"),
    button("keep", "Keep", "Silences the warning, and drops nothing"),
    button("drop", hasSurplus ? "Drop every row" : "Drop", "Takes the file's rows out"),
  ];
}

export const groupStatusLine = (cluster) => element("div", { className: "group-status", cluster });

export function makeCard(entry, isLarge) {
  const found = worstFirst(findingsOf(entry));
  const told = found.find((finding) => ruleOf(finding) === $("rule").value) ?? found[0];
  const canvas = pictureOf(entry) && element("canvas");
  if (canvas && isLarge) paint(canvas, entry, 1100, $("masks").checked, $("boxes").checked);
  else if (canvas) paint(canvas, entry, 336, isMask(entry), true);
  const name = files.short[entry] || files.path[entry];
  const frame = { className: "frame", title: files.path[entry], onclick: () => enlarge(entry) };
  const mark = { className: `pf-mark pf-${severityOf(found[0])}` };
  const message = !isLarge && found.length && textOf(findings.message, told);
  return element(
    "div",
    { className: "card", entry },
    element("button", frame, canvas || element("span", { className: "pf-faint" }, absence(entry))),
    element("div", {}, name),
    element("div", { className: "pf-faint" }, belongs(entry)),
    found.length && element("div", mark, [...new Set(found.map(ruleOf))].join(", ")),
    message && element("div", { className: "pf-faint message" }, message),
    element("div", { className: "remark" }),
    savedPath(entry) !== null && element("div", { className: "choice" }, ...choiceButtons(entry)),
  );
}
