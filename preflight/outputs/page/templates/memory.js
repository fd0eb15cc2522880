// The decisions, and what the browser remembers of them.
// For each path there are lines of the CSV, as [decision, rule, digest]. They are those of a
// reviewed file, overlaid by the edits that were made in this browser.

import { data, digestOf, entriesAt, files, rulesOf } from "./listing.js";

const MISSING = "missing"; // In place of a digest: the file was not there.
const MOST_UNDO_STEPS = 200;
const editsKey = `preflight ${data.key}`;
const fileKey = `${editsKey} file`;
const undoKey = `${editsKey} undo`;

export let decisions = new Map();
export let storageFailed = false;
let given = new Map(); // The decisions of the reviewed file.
let givenKey = ""; // Stands for that file's content.
let hasFile = false;
// For each path, [path, savedFrom, lines, wasSaved]. savedFrom is blank until the edit is saved,
// and then the givenKey of the page that saved it. wasSaved tells that an earlier edit was saved.
let edits = new Map();
let undoSteps = []; // Each lists [path, lines] as they were before.

export const linesAt = (path) => decisions.get(path) ?? [];
export const canUndo = () => undoSteps.length > 0;

function sameLines(one, other) {
  const text = (lines) => JSON.stringify(lines.map(String).sort());
  return text(one) === text(other);
}

/** The digest to save with a decision about this entry. */
export const stampOf = (entry) =>
  rulesOf(entry).includes("missing-file") ? MISSING : digestOf(entry);

/** As in decisions.py: a file that was not read is not known to have changed. */
export function fitsFile(digest, entry) {
  if (!digest) return true;
  if (digest === MISSING) return !files.found[entry];
  const now = digestOf(entry).replace(/0+$/, "");
  return !now || digest.replace(/0+$/, "") === now;
}

/** A path that this page does not list cannot be judged, so its lines stand. */
export function withoutLapsed(path, lines) {
  const entries = entriesAt(path);
  if (!entries.length) return lines;
  return lines.filter(([, , digest]) => entries.some((entry) => fitsFile(digest, entry)));
}

export function groupByPath(rows) {
  const grouped = new Map();
  for (const [path, ...line] of rows) grouped.set(path, [...(grouped.get(path) ?? []), line]);
  return grouped;
}

function read(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    storageFailed = true;
    return null;
  }
}

/** Returns whether it was stored. Null removes the key. */
function write(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** For the page of a later run without --reviewed, which then starts from the same file. */
export function rememberFile() {
  if (!data.hasReviewed) return;
  const isStored = write(fileKey, { key: data.givenKey, rows: data.given });
  if (!isStored) write(fileKey, null);
}

/** Once an edit is saved, a page that starts from another reviewed file goes by that file. */
const stands = ([, savedFrom]) => !hasFile || !savedFrom || savedFrom === givenKey;

/** Pages of earlier releases stored the drop of a missing file without a digest. */
function upgraded(edit) {
  const [path, savedFrom, lines] = edit;
  const isUnstamped = ([decision, , digest]) => decision === "drop" && !digest;
  if (edit.length > 3 || !lines.some(isUnstamped) || !entriesAt(path).some(stampOf)) return edit;
  const stamped = lines.map((line) => (isUnstamped(line) ? ["drop", "", MISSING] : line));
  return [path, savedFrom, stamped, false];
}

export function restore() {
  const file = data.hasReviewed ? { key: data.givenKey, rows: data.given } : read(fileKey);
  hasFile = Boolean(file);
  givenKey = file?.key ?? data.givenKey;
  given = groupByPath(file?.rows ?? []);
  edits = new Map((read(editsKey) ?? []).map((edit) => [edit[0], upgraded(edit)]));
  decisions = new Map(given);
  for (const [path, , lines] of [...edits.values()].filter(stands)) decisions.set(path, lines);
  const history = read(undoKey);
  undoSteps = history?.key === givenKey ? history.steps : [];
}

/** The browser has little room, and the edits have the first claim to it. */
function store() {
  const allEdits = [...edits.values()];
  storageFailed = !write(editsKey, allEdits);
  for (const key of [undoKey, fileKey]) {
    if (storageFailed && (key === undoKey || data.hasReviewed)) {
      write(key, null);
      storageFailed = !write(editsKey, allEdits);
    }
  }
  for (const count of [MOST_UNDO_STEPS, 1]) {
    if (write(undoKey, { key: givenKey, steps: undoSteps.slice(-count) })) return;
  }
  write(undoKey, null);
}

function setLines(path, lines) {
  const [, savedFrom, , wasSavedEarlier] = edits.get(path) ?? [];
  const wasSaved = Boolean(savedFrom || wasSavedEarlier);
  decisions.set(path, lines);
  // A needless edit would hide what a later file says. But a saved one must be overruled.
  if (!wasSaved && sameLines(lines, given.get(path) ?? [])) edits.delete(path);
  else edits.set(path, [path, "", lines, wasSaved]);
}

/** Takes pairs of a path and its new lines. Together they are one step for Undo. */
export function change(changes) {
  if (!changes.length) return;
  undoSteps.push(changes.map(([path]) => [path, linesAt(path)]));
  for (const [path, lines] of changes) setLines(path, lines);
  store();
}

export function undo() {
  for (const [path, lines] of undoSteps.pop() ?? []) setLines(path, lines);
  store();
}

export function markSaved() {
  for (const edit of edits.values()) edit[1] ||= givenKey;
  store();
}

/** Decisions that were saved from this browser, and that the reviewed file does not have. */
export function savedElsewhere() {
  const pairs = [];
  for (const edit of edits.values()) {
    if (stands(edit)) continue;
    const path = edit[0];
    const lines = withoutLapsed(path, edit[2]);
    const isInFile = (line) => linesAt(path).some((other) => String(other) === String(line));
    if (!lines.every(isInFile)) pairs.push([path, lines]);
  }
  return pairs;
}

export function forgetSavedElsewhere() {
  for (const [path] of savedElsewhere()) edits.delete(path);
  store();
}

/** Another tab of this report must not have its decisions overwritten by this one's. */
export function followOtherTabs(onChange) {
  addEventListener("storage", ({ key }) => {
    // Edits that could not be stored would be lost by reading the store again.
    if (!key?.startsWith(editsKey) || storageFailed) return;
    restore();
    onChange();
  });
}
