// The review in report.html. listing.py describes the data; an "entry" is an index into its files.
// Users' text only ever reaches the page as text nodes.

const $ = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const CARDS_AT_ONCE = 60;
const MOST_COPIES = 8;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// The data

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function runningSum(gaps) {
  let sum = 0;
  return gaps.map((gap) => {
    sum += gap;
    return sum;
  });
}

/** A function from a key to the places where it occurs. Linked lists cost no array for each. */
function placesOf(keys, keyCount) {
  const first = new Int32Array(keyCount).fill(-1);
  const next = new Int32Array(keys.length);
  for (let place = keys.length - 1; place >= 0; place--) {
    if (keys[place] < 0) continue;
    next[place] = first[keys[place]];
    first[keys[place]] = place;
  }
  return (key) => {
    const places = [];
    for (let place = first[key] ?? -1; place >= 0; place = next[place]) places.push(place);
    return places;
  };
}

const data = await inflate($("listing").textContent);
const { files, findings } = data;
const entryCount = files.path.length;
const items = runningSum(files.gaps);
const digests = atob($("digests").textContent);
const pictures = JSON.parse($("pictures").textContent);
for (const image of document.querySelectorAll("[data-plain]")) {
  pictures[image.dataset.plain] = image.src;
}

const findingsOf = placesOf(findings.entry, entryCount);
const copiesIn = placesOf(files.cluster, files.cluster.reduce((a, b) => Math.max(a, b), 0) + 1);
const [classesOf, splitsOf] = [data.classes, data.splits].map((pairs) => {
  const places = placesOf(runningSum(pairs.gaps), entryCount);
  return (entry) => places(entry).map((place) => pairs.texts[pairs.codes[place]]);
});
const textOf = (column, place) => column.texts[column.codes[place]];
const ruleOf = (finding) => data.rules[findings.rule[finding]];
const severityOf = (finding) => data.severities[findings.severity[finding]];
const isFile = (entry) => entry < items.length;
const isMask = (entry) => data.roles[files.role[entry]]?.[1] === "mask";
const partnerOf = (entry) => (files.partner[entry] ? entry + files.partner[entry] : -1);
// A number stands for another item's picture.
const urlOf = (item) =>
  typeof pictures[item] === "number" ? urlOf(pictures[item]) : pictures[item];
const pictureOf = (entry) => urlOf(items[entry]);
const savedPath = (entry) => (entry in files.saved ? files.saved[entry] : files.path[entry]);

function digestOf(entry) {
  const bytes = [...digests.slice(16 * entry, 16 * entry + 16)];
  const hex = bytes.map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join("");
  return /[^0]/.test(hex) ? hex : "";
}

// Decisions: for each path, its lines of the CSV as [decision, rule, digest]

const given = new Map();
for (const [path, ...line] of data.given) given.set(path, [...(given.get(path) ?? []), line]);
let decisions;
// What was changed in this browser: for each path, [path, savedFrom, lines].
let edits = new Map();
const undoSteps = [];
const storageKey = `preflight ${data.key}`;
let storageFailed = false;

/** Once an edit is saved, a page that starts from another reviewed file goes by that file. */
const stands = ([, savedFrom]) => !savedFrom || savedFrom === data.givenKey;

function restore() {
  try {
    const stored = JSON.parse(localStorage.getItem(storageKey) ?? "[]");
    edits = new Map(stored.map((edit) => [edit[0], edit]));
  } catch {
    storageFailed = true;
  }
  decisions = new Map(given);
  for (const [path, , lines] of [...edits.values()].filter(stands)) decisions.set(path, lines);
}

function change(path, lines) {
  decisions.set(path, lines);
  if (JSON.stringify(lines) === JSON.stringify(given.get(path) ?? [])) edits.delete(path);
  else edits.set(path, [path, "", lines]);
}

function store() {
  try {
    localStorage.setItem(storageKey, JSON.stringify([...edits.values()]));
    storageFailed = false;
  } catch {
    storageFailed = true;
  }
  showDecisions();
}

/** Without those about an earlier state of the file. */
function linesOf(entry) {
  const lines = decisions.get(savedPath(entry));
  if (!lines?.length) return [];
  const now = digestOf(entry).replace(/0+$/, "");
  return lines.filter(([, , digest]) => !digest || !now || digest.replace(/0+$/, "") === now);
}

function keepableRules(entry, onlyRule) {
  const keepable = findingsOf(entry)
    .filter((finding) => severityOf(finding) === "warning" || ruleOf(finding) === data.keepable)
    .map(ruleOf);
  return [...new Set(keepable)].filter((rule) => !onlyRule || rule === onlyRule);
}

function decisionOf(entry) {
  const lines = linesOf(entry);
  if (!lines.length) return "open";
  if (lines.some(([decision]) => decision === "drop")) return "drop";
  const isKept = (rule) => lines.some(([, kept]) => !kept || kept === rule);
  return keepableRules(entry, $("rule").value).every(isKept) ? "keep" : "open";
}

function canDecide(entry, decision) {
  if (savedPath(entry) === null) return false;
  if (decision === "drop") return isFile(entry);
  return keepableRules(entry, $("rule").value).length > 0 || linesOf(entry).length > 0;
}

/** "open" takes a decision back. What was kept of rules that are not in view stays kept. */
function decide(entries, decision) {
  const before = [];
  for (const entry of entries) {
    if (decision !== "open" && !canDecide(entry, decision)) continue;
    const [path, digest] = [savedPath(entry), digestOf(entry)];
    const rules = keepableRules(entry, $("rule").value);
    const clearsAll = decision === "open" && !$("rule").value && decisionOf(entry) === "keep";
    const lines = linesOf(entry).filter(
      ([word, rule]) => word === "keep" && !rules.includes(rule) && !clearsAll,
    );
    if (decision === "drop") lines.push(["drop", "", digest]);
    if (decision === "keep") lines.push(...rules.map((rule) => ["keep", rule, digest]));
    before.push([path, decisions.get(path) ?? []]);
    change(path, lines);
  }
  if (before.length) undoSteps.push(before);
  store();
}

function undo() {
  for (const [path, lines] of (undoSteps.pop() ?? []).reverse()) change(path, lines);
  store();
}

function save() {
  // Some spreadsheets also start a cell, and so a formula, after a semicolon or a tab.
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const rows = [...decisions]
    .flatMap(([path, lines]) => lines.map((line) => `${[path, ...line].map(quoted).join(",")}\n`))
    .sort();
  // The mark tells a spreadsheet that this is UTF-8.
  const mark = rows.some((row) => /[^\n -~]/.test(row)) ? "\ufeff" : "";
  const file = new Blob([mark, "path,decision,rule,digest\n", rows.join("")], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "reviewed.csv" }).click();
  for (const edit of edits.values()) edit[1] ||= data.givenKey;
  store();
}

function showDecisions() {
  for (const card of document.querySelectorAll(".card")) {
    const decision = decisionOf(card.entry);
    card.dataset.decision = decision;
    for (const button of card.querySelectorAll(".choice button")) {
      button.setAttribute("aria-pressed", button.value === decision);
      button.disabled = !canDecide(card.entry, button.value);
    }
  }
  const decided = [...decisions.values()].filter((lines) => lines.length);
  const dropped = decided.filter((lines) => lines.some(([word]) => word === "drop")).length;
  const warning = storageFailed ? ". This browser will not remember them, so save" : "";
  const tally = `${number(decided.length - dropped)} to keep, ${number(dropped)} to drop${warning}`;
  $("tally").textContent = decided.length ? tally : "";
  $("save").disabled = !decided.length && !given.size;
  $("undo").disabled = !undoSteps.length;
}

// Pictures

const loaded = (src) =>
  new Promise((onload, onerror) => element("img", { onload, onerror, src })).then(
    (event) => event.target,
  );
const canvasOf = (width, height) => element("canvas", { width, height });

// For each EXIF orientation, the matrix that turns the unit square.
const TURNS = {
  2: [-1, 0, 0, 1, 1, 0],
  3: [-1, 0, 0, -1, 1, 1],
  4: [1, 0, 0, -1, 0, 1],
  5: [0, 1, 1, 0, 0, 0],
  6: [0, 1, -1, 0, 1, 0],
  7: [0, -1, -1, 0, 1, 1],
  8: [0, -1, 1, 0, 0, 1],
};

/** A mask's preview holds ids as gray levels, unless the mask itself is in colours. */
function coloured(mask, holdsIds, alpha) {
  const layer = canvasOf(mask.width, mask.height);
  const context = layer.getContext("2d", { willReadFrequently: true });
  context.drawImage(mask, 0, 0);
  const image = context.getImageData(0, 0, mask.width, mask.height);
  const pixels = image.data;
  for (let at = 0; at < pixels.length; at += 4) {
    const id = pixels[at];
    pixels[at + 3] = id || pixels[at + 1] || pixels[at + 2] ? alpha : 0;
    for (let part = 0; holdsIds && part < 3; part++) {
      pixels[at + part] = data.palette[3 * id + part];
    }
  }
  context.putImageData(image, 0, 0);
  return layer;
}

/** Stretching one over the other would hide that their proportions disagree. */
function fitTogether(one, other) {
  const ratio = (files.width[one] * files.height[other]) / (files.height[one] * files.width[other]);
  return Math.abs(ratio - 1) < 0.02 && Boolean(pictureOf(one) && pictureOf(other));
}

/** The image and the mask that show this entry; either may be -1. */
function layersOf(entry) {
  const partner = partnerOf(entry);
  const fits = partner >= 0 && isMask(entry) !== isMask(partner) && fitTogether(entry, partner);
  return isMask(entry) ? [fits ? partner : -1, entry] : [entry, fits ? partner : -1];
}

async function paint(canvas, entry, side, withMask, withObjects) {
  const [image, mask] = layersOf(entry);
  const scene = data.scenes[items[image]];
  const base = await loaded(pictureOf(image >= 0 ? image : mask));
  const ids = mask >= 0 && (withMask || image < 0) && (await loaded(pictureOf(mask)));
  const scale = side / Math.max(base.width, base.height);
  const size = [base.width, base.height].map((length) => Math.ceil(length * scale));
  [canvas.width, canvas.height] = scene?.turn >= 5 ? size.reverse() : size;
  const context = canvas.getContext("2d");
  context.save();
  context.scale(canvas.width, canvas.height);
  context.transform(...(TURNS[scene?.turn] ?? [1, 0, 0, 1, 0, 0]));
  // Tiny images keep their hard pixels, so that they do not look blurred.
  context.imageSmoothingEnabled = Math.max(files.width[image], files.height[image]) > 72;
  context.imageSmoothingQuality = "high";
  context.fillStyle = `rgb(${data.palette.slice(0, 3)})`;
  if (image >= 0) context.drawImage(base, 0, 0, 1, 1);
  if (ids) {
    // Over gray, an id has the same hue whatever lies under it.
    if (image >= 0) [context.globalCompositeOperation, context.fillStyle] = ["saturation", "gray"];
    context.fillRect(0, 0, 1, 1);
    context.globalCompositeOperation = "source-over";
    context.imageSmoothingEnabled = false;
    const isGray = atob(pictureOf(mask).split(",")[1].slice(0, 36))[25] === "\0"; // PNG's colour type.
    context.drawImage(coloured(ids, isGray, image >= 0 ? 150 : 255), 0, 0, 1, 1);
  }
  context.restore();
  if (scene && withObjects) drawScene(context, scene);
}

function drawScene(context, scene) {
  const { width, height, clientWidth, clientHeight } = context.canvas;
  if (!clientWidth) return; // It has left the page meanwhile.
  const screenPixel = Math.max(width / clientWidth, height / clientHeight);
  const isLarge = Math.max(width, height) > 400 * screenPixel;
  const line = (isLarge ? 2 : 1.2) * screenPixel;
  const tags = [];
  for (const shape of scene.shapes.toReversed()) {
    const inPixels = (values) =>
      values.map((value, n) => (value * (n % 2 ? height : width)) / 1000);
    const path = new Path2D();
    let points = [];
    for (const polygon of shape.polygons.map(inPixels)) {
      path.moveTo(polygon[0], polygon[1]);
      for (let n = 2; n < polygon.length; n += 2) path.lineTo(polygon[n], polygon[n + 1]);
      path.closePath();
      points = points.concat(polygon);
    }
    [context.strokeStyle, context.lineWidth] = [shape.colour, line];
    context.stroke(path);
    const [across, down] = [width / scene.grid[0], height / scene.grid[1]];
    for (let n = 0; n < shape.runs.length; n += 2) {
      for (let cell = shape.runs[n]; cell < shape.runs[n + 1]; ) {
        const [x, y] = [Math.floor(cell / scene.grid[1]), cell % scene.grid[1]];
        const length = Math.min(shape.runs[n + 1] - cell, scene.grid[1] - y);
        path.rect(x * across, y * down, across, length * down);
        points.push(x * across, y * down, (x + 1) * across, (y + length) * down);
        cell += length;
      }
    }
    context.fillStyle = `${shape.colour}66`;
    context.fill(path);
    if (shape.box) points = inPixels(shape.box);
    const [left, right] = extent(points, 0, width);
    const [top, bottom] = extent(points, 1, height);
    const box = [left, top, Math.max(right - left, line), Math.max(bottom - top, line)];
    // The classes' colours are light, and would vanish on a slide's white without a dark edge.
    const strokes = shape.faulty
      ? { "#fff": 4, [shape.colour]: 2 }
      : { "#0008": 2, [shape.colour]: 1 };
    for (const [colour, lines] of Object.entries(shape.box || shape.faulty ? strokes : {})) {
      [context.strokeStyle, context.lineWidth] = [colour, lines * line];
      context.strokeRect(...box);
    }
    if (shape.name) tags.unshift([shape, left, top]);
  }
  drawTags(context, tags, (isLarge ? 14 : 11) * screenPixel);
}

/** Along one axis, pulled in to the picture's edge, where a stray object then shows. */
function extent(points, axis, limit) {
  const values = points.filter((_, n) => n % 2 === axis);
  const ends = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0]));
  return ends.map((value) => Math.min(Math.max(value ?? 0, 0), limit - 1));
}

function drawTags(context, tags, size) {
  context.font = `${size}px system-ui, sans-serif`;
  const [taken, tall] = [[], size * 1.25];
  for (const [shape, x, y] of tags) {
    const wide = context.measureText(shape.name).width + size / 2;
    const left = Math.max(Math.min(x, context.canvas.width - wide), 0);
    const top = Math.max(y - tall, 0);
    const covers = ([l, t, w]) => left < l + w && l < left + wide && Math.abs(top - t) < tall;
    if (taken.some(covers)) continue;
    taken.push([left, top, wide]);
    context.fillStyle = shape.colour;
    context.fillRect(left, top, wide, tall);
    context.fillStyle = shape.faulty ? "#fff" : "#000";
    context.fillText(shape.name, left + size / 4, top + size * 0.95);
  }
}

// Cards

function absence(entry) {
  if (!isFile(entry)) return "not about one file";
  if (!files.found[entry]) return "no file";
  return files.leftOut[entry] ? "picture not in this page" : "no picture";
}

function few(texts) {
  return texts.slice(0, 4).join(", ") + (texts.length > 4 ? ` and ${texts.length - 4} more` : "");
}

function belongs(entry) {
  const role = files.role[entry] > 0 && data.roles[files.role[entry]][0];
  const foreign = files.role[entry] < 0 && "other manifest";
  return [role, foreign, few(classesOf(entry)), few(splitsOf(entry))].filter(Boolean).join(" · ");
}

const ruleOrder = [...$("rule").options].map((option) => option.value);
const rankOf = (finding) => ruleOrder.indexOf(ruleOf(finding));
const worstFirst = (list) =>
  list.sort((a, b) => findings.severity[b] - findings.severity[a] || rankOf(a) - rankOf(b));

function card(entry, isLarge) {
  const found = worstFirst(findingsOf(entry));
  const told = found.find((finding) => ruleOf(finding) === $("rule").value) ?? found[0];
  const canvas = pictureOf(entry) && element("canvas");
  if (canvas && isLarge) paint(canvas, entry, 1100, $("masks").checked, $("boxes").checked);
  else if (canvas) paint(canvas, entry, 336, isMask(entry), true);
  const name = files.short[entry] || files.path[entry];
  const frame = { className: "frame", title: files.path[entry], onclick: () => enlarge(entry) };
  const choices = ["keep", "drop"].map((value) => {
    const onclick = () => decide([entry], decisionOf(entry) === value ? "open" : value);
    return element("button", { value, onclick }, value === "keep" ? "Keep" : "Drop");
  });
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
    savedPath(entry) !== null && element("div", { className: "choice" }, ...choices),
  );
}

// The list

let matches = []; // The entries that pass the filters, in the order in which they are shown.
let groups = []; // The same, with copies of one picture together.
let groupsShown = 0;

function filter() {
  const [rule, severity, label, split, decision] = "rule severity class split decision"
    .split(" ")
    .map((id) => $(id).value);
  const fold = (text) => text.normalize().toLowerCase().replaceAll("\\", "/");
  const search = fold($("search").value.trim());
  const passes = (entry) =>
    (!search || fold(files.path[entry]).includes(search)) &&
    (!label || classesOf(entry).includes(label)) &&
    (!split || splitsOf(entry).includes(split)) &&
    (!decision || decisionOf(entry) === decision);
  const byRule = new Map(ruleOrder.map((name) => [name, []]));
  findings.entry.forEach((_, finding) => {
    if ((!rule || ruleOf(finding) === rule) && (!severity || severityOf(finding) === severity)) {
      byRule.get(ruleOf(finding)).push(finding);
    }
  });
  const [seen, byCluster] = [new Uint8Array(entryCount), new Map()];
  groups = [];
  for (const finding of [...byRule.values()].flat()) {
    const [entry, cluster] = [findings.entry[finding], findings.cluster[finding]];
    if (seen[entry] || !passes(entry)) continue;
    seen[entry] = 1;
    const group = byCluster.get(cluster) ?? { cluster, entries: [] };
    if (group.entries.push(entry) === 1) groups.push(group);
    if (cluster >= 0) byCluster.set(cluster, group);
    if (group.entries.length === CARDS_AT_ONCE) byCluster.delete(cluster);
  }
  const seeksAnyFile = search || decision === "keep" || decision === "drop";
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
  for (const id of ["keep-all", "drop-all"]) $(id).disabled = !matches.length;
  groupsShown = 0;
  $("cards").replaceChildren();
  showMore();
}

function showMore() {
  for (let added = 0; added < CARDS_AT_ONCE && groupsShown < groups.length; groupsShown++) {
    const { cluster, entries } = groups[groupsShown];
    const cards = entries.map((entry) => card(entry, false));
    // Copies that the filters leave out are needed to judge the others.
    const others = copiesIn(cluster).filter((entry) => !entries.includes(entry));
    for (const entry of others.slice(0, Math.max(MOST_COPIES - entries.length, 0))) {
      cards.push(card(entry, false));
    }
    $("cards").append(
      cards.length > 1 ? element("div", { className: "group" }, ...cards) : cards[0],
    );
    added += entries.length;
  }
  const left = groups.slice(groupsShown).reduce((sum, group) => sum + group.entries.length, 0);
  $("more").textContent = `Show more (${number(left)} left)`;
  $("more").hidden = !left;
  showDecisions();
}

// The large view

let sequence = []; // What the arrow keys step through.
let position = 0;
let current = -1;
// A mask would hide the colours of an image under review, so each kind has its own switch.
const masksShown = { true: true, false: false };

function enlarge(entry, through = $("large").open ? sequence : matches) {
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
  const cards = shown.map((each) => card(each, true));
  cards[shown.indexOf(entry)].classList.add("current");
  $("stage").style.setProperty("--across", Math.min(shown.length, 4));
  $("stage").replaceChildren(...cards);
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

function step(by) {
  const entry = sequence[position + by];
  if (entry !== undefined) enlarge(entry);
}

// Keys and clicks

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

function onKey(event) {
  const isTyping = event.target.matches("input[type=search], select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const decision = { k: "keep", d: "drop" }[key];
  const focused = event.target.closest("#cards .card");
  if (key === "u") undo();
  else if ($("large").open) {
    if (decision) decide([current], decision);
    if (decision ? canDecide(current, decision) : key === "ArrowRight") step(1);
    else if (key === "ArrowLeft") step(-1);
    else if (key === "m" || key === "b") $(key === "m" ? "masks" : "boxes").click();
    else return;
  } else if (key === "/") $("search").focus();
  else if (decision && event.shiftKey) decide(matches, decision);
  else if (decision && focused) {
    decide([focused.entry], decision);
    moveFocus(focused, "ArrowRight");
  } else if (key.startsWith("Arrow") && focused) moveFocus(focused, key);
  else return;
  event.preventDefault();
}

function wireSample() {
  const tiles = [...document.querySelectorAll("#kept .pf-tile")];
  const entries = tiles.map((tile) => items.indexOf(Number(tile.dataset.item)));
  const listed = entries.filter((entry) => entry >= 0);
  tiles.forEach((tile, n) => {
    if (entries[n] < 0) return;
    const onclick = () => enlarge(entries[n], listed);
    const onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      onclick();
    };
    Object.assign(tile, { tabIndex: 0, role: "button", onclick, onkeydown });
  });
}

for (const [id, { texts }] of Object.entries({ class: data.classes, split: data.splits })) {
  const order = new Intl.Collator("en", { numeric: true }).compare;
  for (const text of texts.toSorted(order).slice(0, 25000)) $(id).add(new Option(text, text));
  $(id).parentElement.hidden = !texts.length;
}
for (const link of document.querySelectorAll("[data-rule], [data-severity]")) {
  link.href = "#review";
  link.onclick = () => {
    for (const control of $("filters").querySelectorAll("input, select")) {
      control.value = link.dataset[control.id] ?? "";
    }
    filter();
  };
}
const clicks = {
  "keep-all": () => decide(matches, "keep"),
  "drop-all": () => decide(matches, "drop"),
  undo,
  save,
  more: showMore,
  previous: () => step(-1),
  next: () => step(1),
  masks: () => {
    masksShown[isMask(current)] = $("masks").checked;
    enlarge(current);
  },
  boxes: () => enlarge(current),
  close: () => $("large").close(),
};
for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", action);
$("filters").addEventListener("input", filter);
document.addEventListener("keydown", onKey);
// Another tab of this report must not have its decisions overwritten by this one's.
addEventListener("storage", ({ key }) => {
  if (key !== storageKey) return;
  restore();
  showDecisions();
});
restore();
wireSample();
filter();
document.querySelector("main").classList.add("ready");
