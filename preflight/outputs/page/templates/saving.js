// Saving and loading the reviewed file. A saved file holds every decision that the page knows of.

import { csvText, parseDecisions } from "./csv.js";
import { $, ask, counted, element, few } from "./dom.js";
import { filter } from "./list.js";
import { data, entriesAt } from "./listing.js";
import {
  change,
  decisions,
  forgetSavedElsewhere,
  groupByPath,
  linesAt,
  markSaved,
  savedElsewhere,
  withoutLapsed,
} from "./memory.js";
import { announce, showDecisions } from "./status.js";

let hasLoaded = false;

export function standingRows() {
  return [...decisions].flatMap(([path, lines]) =>
    withoutLapsed(path, lines).map((line) => [path, ...line]),
  );
}

function download(name) {
  const rows = standingRows();
  const file = new Blob([csvText(rows)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: name }).click();
  const paths = new Set(rows.map(([path]) => path));
  announce(`Saved the decisions on ${counted(paths.size, "file")} as ${name}.`);
}

/** Returns false if the user cancels. */
export async function settleSavedElsewhere() {
  const pairs = savedElsewhere();
  if (!pairs.length) return true;
  const question =
    `You saved decisions on ${counted(pairs.length, "file")} that the reviewed file ` +
    `does not have: ${few(pairs.map(([path]) => path))}. It may be an older file.`;
  const answer = await ask(question, { add: "Add them", forget: "Leave them out" });
  if (answer === "add") change(pairs);
  if (answer === "forget") forgetSavedElsewhere();
  showDecisions();
  return Boolean(answer);
}

export async function save() {
  if (!(await settleSavedElsewhere())) return;
  if (data.hasUnreadFile && !hasLoaded) {
    const question =
      "There is already a reviewed.csv, and this run did not read it. " +
      "Load it first, so that the new file has its decisions too.";
    const answers = { load: "Load it", part: "Save apart, as reviewed-part.csv" };
    const answer = await ask(question, answers);
    if (answer === "load") $("file").click();
    if (answer === "part") download("reviewed-part.csv");
    return;
  }
  markSaved();
  download("reviewed.csv");
}

/** A person or a spreadsheet may have spelled the path otherwise than the page saves it. */
function listedPath(typed) {
  const plain = typed.trim().replaceAll("\\", "/").replace(/^\.\//, "");
  const spellings = [typed, plain, plain.normalize("NFC"), plain.normalize("NFD"), `'${plain}`];
  return spellings.find((path) => entriesAt(path).length) ?? withoutFormula(typed);
}

const withoutFormula = (cell) => (/^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell);

/** Sorts a file's decisions by whether they add to the page's, or go against them. */
function compareWithPage(loaded) {
  const [additions, conflicts, lapsed] = [[], [], []];
  const isDrop = (lines) => lines.some(([word]) => word === "drop");
  for (const [path, allLines] of loaded) {
    const theirs = withoutLapsed(path, allLines);
    const ours = withoutLapsed(path, linesAt(path));
    const isNew = ([word, rule]) => !ours.some((line) => line[0] === word && line[1] === rule);
    const fresh = theirs.filter(isNew);
    const isContrary = ([word, rule]) =>
      word !== "drop" && ours.some((line) => line[0] !== "drop" && line[1] === rule);
    const differs = isDrop(ours) !== isDrop(theirs) || fresh.some(isContrary);
    if (!theirs.length) lapsed.push(path);
    else if (ours.length && differs) conflicts.push([path, theirs]);
    else if (fresh.length) additions.push([path, [...ours, ...fresh]]);
  }
  return { additions, conflicts, lapsed };
}

export async function load(file) {
  let rows;
  try {
    rows = parseDecisions(new Uint8Array(await file.arrayBuffer()));
  } catch (error) {
    announce(`Nothing was loaded from ${file.name}. ${error.message}`);
    return;
  }
  const loaded = groupByPath(
    rows.map(([path, ...line]) => [listedPath(path), ...line.map(withoutFormula)]),
  );
  const { additions, conflicts, lapsed } = compareWithPage(loaded);
  let answer = "page";
  if (conflicts.length) {
    const question =
      `${file.name} and this page disagree about ${counted(conflicts.length, "file")}: ` +
      `${few(conflicts.map(([path]) => path))}. Which decisions should stand?`;
    answer = await ask(question, { page: "The page's", file: "The file's" });
  }
  if (!answer) return;
  change(answer === "file" ? [...additions, ...conflicts] : additions);
  hasLoaded = true;
  const unlisted = [...loaded.keys()].filter((path) => !entriesAt(path).length);
  filter();
  announce(
    `Loaded the decisions on ${counted(loaded.size - lapsed.length, "file")} from ${file.name}.`,
    lapsed.length && `Left out ${counted(lapsed.length, "file")} that changed since.`,
    unlisted.length && `Not listed in this page, but saved with the rest: ${few(unlisted)}.`,
  );
}
