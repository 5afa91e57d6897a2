// The heading, the tabs, the filters and the keyboard.

const marks = data.review && new Marks(data.review.sketch);
let list = null; // the list on show, if the tab is one

function listTab([id, name, introduction]) {
  const size = number(data.review[id].length);
  return { id, name, size, make: () => new List(id, introduction(), marks, refresh) };
}

function listTabs() {
  const always = [
    ["queue", "Queue", queueIntroduction],
    ["teach", "Teach", teachIntroduction],
    ["watch", "Watch list", watchIntroduction],
    ["audit", "Audit", auditIntroduction],
  ];
  const afterVerdicts = [
    ["returned", "Returned", returnedIntroduction],
    ["disputed", "Disputed", disputedIntroduction],
    ["notes", "Notes", notesIntroduction],
  ];
  return [...always, ...afterVerdicts.filter(([id]) => data.review[id].length)].map(listTab);
}

const tabs = [
  ...(data.review ? listTabs() : []),
  { id: "overview", name: "Overview", make: () => ({ node: overviewPanel() }) },
  data.model && { id: "model", name: "Model", make: () => ({ node: modelPanel() }) },
].filter(Boolean);

function show(tab) {
  tab.view ??= tab.make();
  list = tab.view instanceof List ? tab.view : null;
  for (const other of tabs) other.button.setAttribute("aria-selected", other === tab);
  byId("panel").replaceChildren(tab.view.node);
  byId("tools").hidden = !list;
  byId("imported").textContent = "";
  history.replaceState(null, "", `#${tab.id}`);
  scrollTo(0, 0);
  if (!list) return;
  const options = list.groups.map(([group, cards]) =>
    html("option", { value: group }, `${group} (${cards})`),
  );
  byId("symptom").replaceChildren(html("option", { value: "" }, "All symptoms"), ...options);
  applyFilters();
  refresh();
}

function applyFilters() {
  list.filter({
    search: byId("search").value,
    symptom: byId("symptom").value,
    status: byId("status").value,
  });
}

function refresh() {
  list?.refresh();
  const rows = marks.rows;
  const count = rows.filter((row) => row.label).length;
  byId("download").textContent = count
    ? `Download ${counted(count, "verdict")}`
    : "Download verdicts";
  byId("download").disabled = !rows.length;
  if (document.activeElement !== byId("reviewer")) byId("reviewer").value = marks.name;
}

async function importFiles() {
  // By name, since of two rows with no time the later file's stands.
  const files = [...byId("files").files].sort((a, b) => a.name.localeCompare(b.name));
  const outcomes = [];
  for (const file of files) outcomes.push(await importVerdicts(file, marks));
  byId("files").value = "";
  byId("imported").textContent = sentences(...outcomes);
  list?.visit(null); // so that the first unmarked card is chosen
  if (list) applyFilters();
  refresh();
}

const CARD_KEYS = {
  j: () => list.move(1),
  k: () => list.move(-1),
  y: () => list.markAndMove("yes"),
  n: () => list.markAndMove("no"),
  u: () => list.undo(),
  e: () => list.current.note.focus(),
  o: () => list.current.details?.toggleAttribute("open"),
};

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    const enters = key === "enter" && !event.shiftKey && !event.target.matches("select");
    return (
      (key === "escape" || enters) &&
      !event.isComposing &&
      (() => (event.target.blur(), list.reveal()))
    );
  }
  if (tabs[key - 1]) return () => show(tabs[key - 1]);
  if (!list) return null;
  if (key === "?") return () => byId("help").showModal();
  if (key === "/") return () => byId("search").focus();
  // A key that is held down must not mark users whom nobody read.
  const acts = list.current && CARD_KEYS[key] && !(event.repeat && "ynu".includes(key));
  return acts && (() => list.followScrolling() || CARD_KEYS[key]());
}

function describePage() {
  const { users, posts, flagged } = data.overview.totals;
  const [since, until] = data.window;
  document.title = byId("title").textContent = data.title;
  byId("facts").textContent = [
    `${counted(posts, "post")} of ${counted(users, "user")}`,
    (since || until) && sentences(since && `from ${since}`, until && `until ${until}`),
    `${number(flagged)} ${data.model ? "flagged" : "mention a symptom"}`,
    `made on ${data.made.slice(0, 10)}`,
  ]
    .filter(Boolean)
    .join(" · ");
  const masked =
    "Ids are pseudonyms and contact details are masked, but a quoted post can be searched for, so share with care.";
  const shown =
    "It holds real ids and unmasked posts, and a quoted post can be searched for: do not pass it on.";
  byId("privacy").textContent = data.review
    ? data.masked
      ? masked
      : shown
    : "It holds no post and no id.";
}

describePage();
for (const tab of tabs) {
  const attributes = { role: "tab", id: `tab-${tab.id}`, click: () => show(tab) };
  tab.button = html("button", attributes, tab.name, tab.size && html("span.size", {}, tab.size));
  byId("tabs").append(tab.button);
}
for (const id of ["search", "symptom", "status"]) byId(id).addEventListener("input", applyFilters);
byId("download").addEventListener("click", () => downloadVerdicts(marks));
byId("import").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", importFiles);
byId("reviewer").addEventListener(
  "change",
  () => (marks.rename(byId("reviewer").value.trim()), refresh()),
);
byId("show-help").addEventListener("click", () => byId("help").showModal());
addEventListener("storage", () => marks && (marks.load(), refresh()));
addEventListener("keydown", (event) => {
  const action =
    !(event.ctrlKey || event.metaKey || event.altKey || byId("help").open) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
show(tabs.find((tab) => `#${tab.id}` === location.hash) ?? tabs[0]);
