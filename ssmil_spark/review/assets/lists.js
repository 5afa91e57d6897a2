// The three lists of users: what each says about itself, its filters, and moving through it.

function queueIntroduction() {
  const { queue, waiting, users } = data.review;
  const { reviewed, returned } = data.overview.totals;
  const leftOff = waiting - queue.filter((entry) => users[entry.user].flagged).length;
  return sentences(
    data.model
      ? `The likeliest users come first. Those from ${percent(data.model.threshold)} up are flagged.`
      : `There is no model yet, so these ${counted(queue.length, "user")} are ranked by the symptoms in their posts.`,
    leftOff > 0 &&
      `${counted(leftOff, data.model ? "more flagged user" : "more such user")} did not fit.`,
    reviewed > returned &&
      `Earlier verdicts cover ${counted(reviewed - returned, "user")}, who are left off.`,
  );
}

function teachIntroduction() {
  if (!data.model)
    return "A random sample of the unlabelled users. Mark some of these too: a model needs to see ordinary users.";
  return sentences(
    "Unlabelled users nearest the threshold, where your verdict teaches the model most.",
    !data.overview.totals.labelled &&
      "This page was made without labels, so some may have one already.",
  );
}

function watchIntroduction() {
  const { watch, watch_total: total } = data.review;
  const leftOff = total - watch.reduce((sum, entry) => sum + entry.copies, 0);
  return sentences(
    "Posts with a rare serious term, whatever their score. The writer's own events come first, then those of people they know, then news and hearsay, and last denials. Retellings of one story are grouped.",
    leftOff
      ? `${number(leftOff)} of ${counted(total, "post")} were left off: the output of ssmil predict has every hit.`
      : "None was left off.",
    data.overview.totals.reviewed && "Posts that a verdict covers are not counted.",
  );
}

function legend() {
  const kinds = [
    data.model && ["keyword", "raised the score"],
    ["symptom", "symptom"],
    ["watch", "serious term"],
  ];
  return html(
    "span.legend",
    {},
    kinds.filter(Boolean).map(([kind, name]) => html(`mark.${kind}`, {}, name)),
  );
}

class List {
  constructor(entries, introduction, marks, onChange) {
    this.cards = entries.map((entry) => new Card(entry, marks, onChange));
    this.count = html("span", { id: "count", "aria-live": "polite" });
    this.empty = html(
      "p.empty.quiet",
      {},
      entries.length ? "No user here matches the filters." : "There is nobody to list.",
    );
    const keys = html(
      "span.hint",
      {},
      ...["j", "k"].map((key) => html("kbd", {}, key)),
      " move ",
      ...["y", "n"].map((key) => html("kbd", {}, key)),
      " mark",
    );
    const status = html("p.status.small.quiet", {}, this.count, legend(), keys);
    this.node = html(
      "div",
      {},
      html("p.introduction", {}, introduction),
      status,
      this.cards.map((card) => card.node),
      this.empty,
    );
    for (const card of this.cards) {
      for (const event of ["focusin", "pointerdown"])
        card.node.addEventListener(event, () => this.select(card));
    }
  }

  get shown() {
    return this.cards.filter((card) => !card.node.hidden);
  }

  /** Each symptom group with its number of cards, the commonest first. */
  get groups() {
    const counts = new Map();
    for (const group of this.cards.flatMap((card) => [...new Set(card.groups)]))
      counts.set(group, (counts.get(group) ?? 0) + 1);
    return [...counts].sort((a, b) => b[1] - a[1]);
  }

  // Marking a card does not filter again, so a slip of the finger stays in sight.
  filter({ search, symptom, status }) {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    for (const card of this.cards) {
      const wanted =
        (!symptom || card.groups.includes(symptom)) &&
        (!status || (card.verdict || "none") === status);
      card.node.hidden = !(wanted && card.search(words));
    }
    const shown = this.shown;
    this.empty.hidden = shown.length > 0;
    if (!shown.includes(this.current)) this.select(shown.find((card) => !card.verdict) ?? shown[0]);
    this.refresh();
  }

  refresh() {
    this.cards.forEach((card) => card.refresh());
    const [all, shown] = [this.cards.length, this.shown.length];
    const marked = this.cards.filter((card) => card.verdict).length;
    this.count.textContent = `${shown < all ? `${number(shown)} shown · ` : ""}${number(marked)} of ${number(all)} marked`;
  }

  select(card) {
    this.current?.node.classList.remove("current");
    this.current = card;
    card?.node.classList.add("current");
  }

  move(step) {
    const shown = this.shown;
    const card = shown[shown.indexOf(this.current) + step] ?? this.current;
    card?.node.focus({ preventScroll: true });
    card?.node.scrollIntoView({ block: "nearest" });
  }
}
