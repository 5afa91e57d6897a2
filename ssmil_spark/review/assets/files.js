// Verdict files: downloading one, and importing one.

const DRAW_COLUMNS = ["draw", "page", "stratum", "stratum_size", "audit_place", "users_outside"];
const COLUMNS = [
  ...["user_id", "label", "note", "reviewed_until", "message_id", "model"],
  ...["reviewer", "decided_at", "reviewed_from", "whose", "serious"],
  ...DRAW_COLUMNS,
];
const LABELS = { "": "", yes: "yes", no: "no", 1: "yes", 0: "no", true: "yes", false: "no" };
// The audit's users by their cards' keys. A verdict on one counts, whichever list it is given in.
const audited = new Map(data.review?.audit.map(({ user, ...drawn }) => [user, drawn]));
const drawOf = (key) => ({
  page: data.review.page,
  users_outside: data.review.users_outside,
  ...audited.get(key),
});
const AT_RISK = new RegExp(`^${data.at_risk}`, "i");
const INNER_FORMULA = new RegExp(data.inner_break + data.inner_formula, "g");
const INNER_APOSTROPHE = new RegExp(`${data.inner_break}'${data.inner_formula}`, "g");

/** An apostrophe keeps a spreadsheet from running the text or turning it into a number. */
function sheetCell(text) {
  const safe = text.replace(INNER_FORMULA, "$1'$2");
  return `"${AT_RISK.test(safe) ? "'" : ""}${safe.replaceAll('"', '""')}"`;
}

function plainText(cell) {
  const marked = cell.startsWith("'") && AT_RISK.test(cell);
  return cell.slice(marked ? 1 : 0).replace(INNER_APOSTROPHE, "$1$2");
}

/** Pairs of a pseudonym and a real id, for the users or the posts of a page that shows ids. */
function realIds(kind) {
  const users = Object.values(data.review.users);
  const named = kind === "user_id" ? users : users.flatMap((user) => user.posts);
  return named.filter(({ id }) => id).map(({ pseudonym, id }) => [pseudonym, id]);
}

/** The rows with their ids turned into real ones, or `back`, as far as this page can. */
function translated(rows, back = false) {
  const copies = rows.map((row) => ({ ...row }));
  for (const kind of ["user_id", "message_id"]) {
    const others = new Map(realIds(kind).map((pair) => (back ? pair.toReversed() : pair)));
    for (const row of copies) row[kind] = others.get(row[kind]) ?? row[kind];
  }
  return copies;
}

/** A user of this page's audit may have their mark from another page. A copy records the draw. */
function auditedElsewhere(marks) {
  return [...audited.keys()]
    .map((key) => [key, marks.own(data.review.users[key])])
    .filter(([key, row]) => row.label && row.decided_at && !isDrawnHere(row, key))
    .map(([key, row]) => ({ ...row, ...drawOf(key), draw: "another page" }));
}

const isDrawnHere = (row, key) =>
  row.page === data.review.page && +row.audit_place === audited.get(key).audit_place;

function downloadVerdicts(marks) {
  marks.downloads += 1;
  const lines = translated([...marks.rows, ...auditedElsewhere(marks)]).map((row) =>
    COLUMNS.map((name) => sheetCell(String(row[name] ?? ""))).join(","),
  );
  const text = `\ufeff${[COLUMNS.join(","), ...lines].join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  const time = new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-");
  html("a", { href, download: `verdicts-${time}.csv` }).click();
}

/** The lines of a CSV as lists of cells. A spreadsheet may have saved it with semicolons. */
function csvLines(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = `(?:"((?:[^"]|"")*)"|([^"${separator}\\r\\n]*))(${separator}|\\r\\n|[\\r\\n]|$)`;
  const lines = [[]];
  let read = 0;
  for (const [whole, quoted, bare, end] of text.matchAll(new RegExp(cell, "gy"))) {
    lines.at(-1).push(plainText(quoted?.replaceAll('""', '"') ?? bare));
    if (end !== separator) lines.push([]);
    read += whole.length;
  }
  if (read < text.length) throw new Error(`row ${lines.length} has a stray quotation mark`);
  return lines.filter((line) => line.some(Boolean));
}

function verdictRows(text) {
  const [header = [], ...lines] = csvLines(text);
  if (!header.includes("user_id") || !header.includes("label"))
    throw new Error("it is not a CSV with the columns user_id and label");
  if (text.includes("\ufffd")) throw new Error("it is not in UTF-8, so save it as CSV UTF-8");
  const study = (page) => page.split("-")[0];
  return lines.map((line) => {
    const row = Object.fromEntries(COLUMNS.map((name) => [name, line[header.indexOf(name)] ?? ""]));
    const label = row.label.trim().toLowerCase();
    if (!Object.hasOwn(LABELS, label)) throw new Error(`the label "${row.label}" is not yes or no`);
    if (row.page && study(row.page) !== study(data.review.page))
      throw new Error("it is from a page with another title or another pseudonym key");
    return { ...row, label: LABELS[label] };
  });
}

/** Adds a file's rows to the marks, and says how that went. */
async function importVerdicts(file, marks) {
  let rows;
  try {
    rows = translated(verdictRows(await file.text()), true);
  } catch (error) {
    return `Nothing was imported from ${file.name}: ${error.message}.`;
  }
  // Storage holds no real id, and no pseudonym that may be under another key.
  const hidden = (id) => id.startsWith("ssmil-");
  const listed = new Set(Object.values(data.review.users).map((user) => user.pseudonym));
  const known = rows.filter((row) => listed.has(row.user_id) || (row.page && hidden(row.user_id)));
  const reviewers = new Set(known.filter((row) => row.label).map((row) => row.reviewer));
  const isNew = !marks.name && !marks.rows.some((row) => row.reviewer === marks.tag);
  const [resumed] = isNew && reviewers.size === 1 ? reviewers : [];
  if (resumed) marks.rename(resumed);
  for (const row of known)
    marks.add({ ...row, message_id: hidden(row.message_id) ? row.message_id : "" });
  return sentences(
    `Imported ${counted(known.filter((row) => row.label).length, "verdict")} from ${file.name}.`,
    known.length < rows.length &&
      `Keep that file: ${number(rows.length - known.length)} of its rows match no user here, so a download will not have them.`,
    resumed && `You go on as "${resumed}". If you are someone else, type your own name.`,
  );
}
