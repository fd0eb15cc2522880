// The large view of one entry, beside its copies.

import { groupStatusLine, MOST_COPIES, makeCard } from "./cards.js";
import { $, counted, element, few, number } from "./dom.js";
import { layersOf } from "./drawing.js";
import { matches } from "./list.js";
import {
  copiesIn,
  data,
  files,
  findings,
  findingsOf,
  isFile,
  isMask,
  items,
  partnerOf,
  pictureOf,
  ruleOf,
  severityOf,
  textOf,
  worstFirst,
} from "./listing.js";
import { showDecisions } from "./status.js";

export let sequence = []; // What the arrow keys step through.
export let position = 0;
export let current = -1;
// A mask would hide the colours of an image under review, so each kind has its own switch.
export const masksShown = { true: true, false: false };

export function enlarge(entry, through = $("large").open ? sequence : matches) {
  [sequence, current] = [through, entry];
  const place = [entry, ...copiesIn(files.cluster[entry])]
    .slice(0, MOST_COPIES)
    .map((each) => sequence.indexOf(each))
    .find((at) => at >= 0);
  position = place ?? ($("large").open ? position : 0);
  const [image, mask] = layersOf(entry);
  let beside = copiesIn(files.cluster[entry]);
  if (!beside.length) beside = [entry];
  const start = beside.indexOf(entry) - (beside.indexOf(entry) % MOST_COPIES);
  const shown = beside.slice(start, start + MOST_COPIES);
  const partner = partnerOf(entry);
  if (shown.length === 1 && pictureOf(partner) && (image < 0 || mask < 0)) shown.push(partner);
  $("masks").checked = masksShown[isMask(entry)];
  const cards = shown.map((each) => makeCard(each, true));
  cards[shown.indexOf(entry)].classList.add("current");
  $("stage").style.setProperty("--across", Math.min(shown.length, 4));
  $("stage").replaceChildren(...cards);
  if (beside.length > 1) $("stage").append(groupStatusLine(files.cluster[entry]));
  $("details").replaceChildren(...details(entry, beside.length).filter(Boolean));
  $("position").textContent = `${number(position + 1)} of ${number(sequence.length)}`;
  $("masks").parentElement.hidden = image < 0 || mask < 0;
  $("boxes").parentElement.hidden = !data.scenes[items[image]];
  if (!$("large").open) $("large").showModal();
  if (!$("large").contains(document.activeElement)) $("close").focus();
  showDecisions();
}

function details(entry, copies) {
  const [image, mask] = layersOf(entry);
  const scene = data.scenes[items[image]];
  const facts = isFile(entry) && [
    files.width[entry] && `${files.width[entry]}x${files.height[entry]}`,
    textOf(files.kind, entry),
    files.found[entry] && counted(files.bytes[entry], "byte"),
    scene && counted(scene.total, "object"),
    scene?.total > scene?.shapes.length && `${scene.shapes.length} drawn`,
    scene?.turn && "turned by its EXIF tag, as its loader does",
    copies > 1 && `one of ${number(copies)} copies`,
    files.role[entry] >= 0 && (files.kept[entry] ? "kept by this run" : "not kept by this run"),
  ];
  const keys = (data.legends[items[mask]] ?? []).map(([text, colour]) =>
    element("span", {}, element("i", { style: `background:${colour}` }), text),
  );
  const alike = new Map();
  for (const finding of worstFirst(findingsOf(entry))) {
    const key = `${findings.rule[finding]} ${findings.message.codes[finding]}`;
    if (!alike.has(key)) alike.set(key, []);
    alike.get(key).push(finding);
  }
  return [
    element("p", {}, element("code", { id: "large-path" }, files.path[entry])),
    facts && element("p", { className: "pf-faint" }, facts.filter(Boolean).join(" · ")),
    keys.length && element("div", { className: "pf-legend" }, "Mask values:", ...keys),
    ...[...alike.values()].map(findingLine),
    !alike.size && element("p", {}, "No finding."),
  ];
}

/** For findings that differ only in their rows or objects. */
function findingLine(alike) {
  const [first] = alike;
  const places = (word, values) => values.length && `${word} ${few([...new Set(values)])}`;
  const where = [
    places(
      data.lineWord,
      alike.map((each) => findings.line[each]).filter((line) => line >= 0),
    ),
    places("object", alike.map((each) => textOf(findings.object, each)).filter(Boolean)),
  ].filter(Boolean);
  return element(
    "p",
    { className: `pf-${severityOf(first)}` },
    element("span", { className: "pf-badge" }, severityOf(first)),
    element("b", {}, ` ${ruleOf(first)} `),
    textOf(findings.message, first),
    where.length && element("span", { className: "pf-faint" }, ` (${where.join("; ")})`),
  );
}

export function step(by) {
  const entry = sequence[position + by];
  if (entry !== undefined) enlarge(entry);
}
