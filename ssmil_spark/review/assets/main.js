// The heading, the tabs, the filters and the keyboard.

const marks = data.review && new Marks(data.review.sketch);
let list = null; // the list on show, if the tab is one

function listTab(id, name, introduction) {
  const entries = data.review[id];
  return {
    id,
    name,
    size: number(entries.length),
    make: () => new List(entries, introduction(), marks, refresh),
  };
}

const tabs = [
  data.review && listTab("queue", "Queue", queueIntroduction),
  data.review && listTab("teach", data.model ? "Teach" : "Sample", teachIntroduction),
  data.review && listTab("watch", "Watch list", watchIntroduction),
  { id: "overview", name: "Overview", make: () => ({ node: overviewPanel() }) },
  data.model && { id: "model", name: "Model", make: () => ({ node: modelPanel() }) },
].filter(Boolean);

function show(tab) {
  tab.view ??= tab.make();
  list = tab.view instanceof List ? tab.view : null;
  for (const other of tabs) other.button.setAttribute("aria-selected", other === tab);
  byId("panel").replaceChildren(tab.view.node);
  byId("tools").hidden = !list;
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
  const count = marks.all.filter((mark) => mark.verdict).length;
  byId("download").textContent = count
    ? `Download ${counted(count, "verdict")}`
    : "Download verdicts";
  byId("download").disabled = !marks.all.length;
}

function markAndMove(verdict) {
  list.current.mark(verdict);
  list.move(1);
}

const CARD_KEYS = {
  j: () => list.move(1),
  k: () => list.move(-1),
  y: () => markAndMove("yes"),
  n: () => markAndMove("no"),
  u: () => list.current.mark(""),
  e: () => list.current.note.focus(),
  o: () => list.current.details?.toggleAttribute("open"),
};

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (event.target.matches("input, textarea")) {
    const leaves = key === "escape" || (key === "enter" && !event.shiftKey);
    return leaves && !event.isComposing && (() => (event.target.blur(), list.move(0)));
  }
  if (tabs[key - 1]) return () => show(tabs[key - 1]);
  if (!list) return null;
  if (key === "?") return () => byId("help").showModal();
  if (key === "/") return () => byId("search").focus();
  // A key that is held down must not mark users whom nobody read.
  return list.current && !(event.repeat && "yn".includes(key)) && CARD_KEYS[key];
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
