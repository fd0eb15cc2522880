// The reviewed file as text. It reads the forms that decisions.py reads.

const COLUMNS = ["path", "decision", "rule", "digest"];
const DECISION_WORDS = ["keep", "keep-one", "drop"];

/** Takes rows of the four columns. */
export function csvText(rows) {
  // Some spreadsheets also start a cell, and so a formula, after a semicolon or a tab.
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = rows.map((row) => `${row.map(quoted).join(",")}\n`).sort();
  // The mark tells a spreadsheet that this is UTF-8.
  const mark = lines.some((line) => /[^\n -~]/.test(line)) ? "\ufeff" : "";
  return `${mark}${COLUMNS.join(",")}\n${lines.join("")}`;
}

function decodeText(bytes) {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function splitRecords(text, separator) {
  // A quoted or a plain cell, and then what ends it.
  const cell = new RegExp(
    `(?: *"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`,
    "g",
  );
  const records = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    records.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (end !== separator) records.push([]);
  }
  return records.filter((record) => record.some((value) => value.trim()));
}

const asWord = (cell = "") => cell.trim().toLowerCase();

/** The records with their cells in the order of COLUMNS, or null if this is another table. */
function inColumns(records) {
  const places = COLUMNS.map((name) => records[0].map(asWord).indexOf(name));
  if (places[0] >= 0 && places[1] >= 0) {
    return records.slice(1).map((record) => places.map((place) => record[place]));
  }
  return DECISION_WORDS.includes(asWord(records[0][1])) ? records : null;
}

/** Returns rows of the four columns. Throws an Error whose message is for the user. */
export function parseDecisions(bytes) {
  const text = decodeText(bytes);
  const readings = [",", ";", "\t"].map((separator) => splitRecords(text, separator));
  if (readings.some((records) => !records.length)) return [];
  const records = readings.map(inColumns).find(Boolean);
  if (!records) throw new Error("It is not a list of decisions, with the columns path,decision.");
  const rows = [];
  for (const [path = "", decision, rules, digest] of records) {
    if (!asWord(decision)) continue;
    if (!DECISION_WORDS.includes(asWord(decision))) {
      throw new Error(`It has the decision "${decision}". Write keep, keep-one or drop.`);
    }
    const names = asWord(rules).match(/[^,\s]+/g) ?? [""];
    for (const rule of names) rows.push([path, asWord(decision), rule, asWord(digest)]);
  }
  return rows;
}
