// A list of cards: its filters, and moving through it.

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
  constructor(id, introduction, marks, onChange) {
    const entries = data.review[id];
    this.marked = []; // cards and their rows as they were, since the reviewer last moved
    const changed = (card, before) => {
      if (before) this.marked.push([card, before]);
      onChange();
    };
    this.cards = entries.map((entry) => new Card(entry, id, marks, changed));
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
      html("div.introduction", {}, introduction),
      status,
      this.cards.map((card) => card.node),
      this.empty,
    );
    for (const card of this.cards) {
      for (const event of ["focusin", "pointerdown"])
        card.node.addEventListener(event, () => this.visit(card));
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
      const found = card.matches(symptom, words);
      card.node.hidden = !found || Boolean(status && (card.verdict || "none") !== status);
    }
    const shown = this.shown;
    this.empty.hidden = shown.length > 0;
    if (!shown.includes(this.current)) this.visit(shown.find((card) => !card.verdict) ?? shown[0]);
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

  /** On another card, `u` is about that card and no longer about the last mark. */
  visit(card) {
    if (card !== this.current) this.marked = [];
    this.select(card);
  }

  beside(step) {
    const shown = this.shown;
    return shown[shown.indexOf(this.current) + step] ?? this.current;
  }

  reveal(card = this.current) {
    this.select(card);
    card?.node.focus({ preventScroll: true });
    card?.node.scrollIntoView({ block: "nearest" });
  }

  move(step) {
    this.visit(this.beside(step));
    this.reveal();
  }

  markAndMove(verdict) {
    this.current.mark(verdict);
    this.reveal(this.beside(1));
  }

  undo() {
    const [card, before] = this.marked.pop() ?? [this.current, {}];
    card.restore(before);
    this.reveal(card);
  }

  /** After scrolling, a key first brings the selection back to a card that can be read. */
  followScrolling() {
    if (isInView(this.current)) return false;
    this.visit(this.shown.find(isInView) ?? this.current);
    this.reveal();
    return true;
  }
}

function isInView(card) {
  const { top, bottom, height } = card.node.getBoundingClientRect();
  const start = Math.max(byId("bar").getBoundingClientRect().bottom, 0);
  return (
    Math.min(bottom, innerHeight) - Math.max(top, start) >=
    Math.min(height, innerHeight - start) / 2
  );
}
