// One user in a list: the evidence, their other posts, and the verdict.

const MARK_TITLES = {
  keyword: "Raised the score",
  symptom: "On the symptom list",
  watch: "On the watch list",
};

// Whose event a serious term is, or that it is denied.
const TIERS = {
  own: { style: "serious", note: "" },
  known: { style: "serious", note: ", someone they know" },
  other: { style: "plain", note: ", news or hearsay" },
  negated: { style: "plain", note: ", negated" },
};

/** Outside the evidence, a model's keywords are weak, and marking them would only distract. */
function postText(post, isEvidence) {
  const pieces = post.pieces.map(([text, kind]) => {
    if (kind === "gap") return html("span.gap", { title: "A long post, shortened" }, ` ${text} `);
    return kind && (isEvidence || kind !== "keyword")
      ? html(`mark.${kind}`, { title: MARK_TITLES[kind] }, text)
      : text;
  });
  return html(
    "p.text",
    { dir: "auto" },
    pieces.length ? pieces : html("span.quiet", {}, "No text"),
  );
}

function postFacts(post) {
  const days = post.days !== null && `day ${post.days} after vaccination`;
  const facts = [post.date, days, post.name && `post ${post.name}`].filter(Boolean);
  return facts.length > 0 && html("p.small.quiet", {}, facts.join(" · "));
}

function keywordLine(heading, keywords) {
  const items = keywords.map(([term, contribution]) =>
    html(
      "span",
      {},
      html("bdi", {}, keywordName(term)),
      html("span.quiet", {}, ` +${contribution.toFixed(2)}`),
    ),
  );
  return (
    items.length > 0 &&
    html(
      "p.small.keywords",
      { title: "What each keyword added to the score" },
      heading && html("b", {}, heading),
      items,
    )
  );
}

function keywordLines({ keywords }) {
  const symptoms = keywords.filter(([, , isSymptom]) => isSymptom);
  const context = keywords.filter(([, , isSymptom]) => !isSymptom);
  return [keywordLine("Symptoms", symptoms), keywordLine(symptoms.length > 0 && "Context", context)];
}

function probabilityText(probability) {
  if (probability > 0.995) return ">99%";
  return probability < 0.005 ? "<1%" : percent(probability);
}

class Card {
  /** `entry` names the user and, on the watch list, the post and its copies. */
  constructor(entry, marks, onChange) {
    Object.assign(this, { entry, marks, onChange, user: data.review.users[entry.user] });
    this.lead = this.user.posts[entry.post ?? 0];
    this.others = this.user.posts.filter((post) => post !== this.lead);
    this.watched = entry.post === undefined ? this.user.watch : this.lead.watch;
    this.groups = [...this.user.symptoms, ...this.watched.map(([group]) => group)];
    const isEvidence = entry.post === undefined;
    const evidence = html(
      "div.evidence",
      {},
      this.heading(),
      postText(this.lead, isEvidence),
      isEvidence && keywordLines(this.lead),
      postFacts(this.lead),
      this.otherPosts(),
    );
    this.node = html(
      "article.box.card",
      { tabindex: -1, "aria-label": `User ${this.user.name}` },
      evidence,
      this.controls(),
    );
    this.refresh();
  }

  heading() {
    const { user, entry } = this;
    const probability =
      user.probability !== null &&
      html(
        user.flagged ? "span.probability.flagged" : "span.probability",
        {
          title: `The probability that this user is positive: ${user.flagged ? "flagged" : "below the threshold"}`,
        },
        probabilityText(user.probability),
      );
    const copies =
      entry.copies > 1 &&
      html(
        "span.chip.plain",
        { title: "The earliest is shown, and your verdict is on its author alone" },
        `${number(entry.copies)} posts of this story by ${counted(entry.authors, "user")}`,
      );
    this.known = html("span.chip.plain");
    return html(
      "div.heading",
      {},
      probability,
      html("bdi.name", {}, user.name),
      this.watched.map(([group, tier]) => html(`span.chip.${TIERS[tier].style}`, {}, group, TIERS[tier].note)),
      user.symptoms.map((group) => html("span.chip", {}, group)),
      copies,
      this.known,
    );
  }

  otherPosts() {
    if (!this.others.length) return null;
    const total = this.user.n_posts - 1;
    const summary =
      this.others.length < total
        ? `${this.others.length} of ${counted(total, "other post")}`
        : counted(total, "other post");
    const posts = this.others.map((post) =>
      html("li", {}, postText(post, this.user.posts[0] === post), postFacts(post)),
    );
    this.details = html("details", {}, html("summary.small", {}, summary), html("ul", {}, posts));
    this.details.open = this.others.some((post) => post.watch.some(([, tier]) => TIERS[tier].style === "serious"));
    return this.details;
  }

  controls() {
    const button = (verdict, label) =>
      html(
        `button.${verdict}`,
        { click: () => this.mark(this.verdict === verdict ? "" : verdict) },
        label,
      );
    this.buttons = { yes: button("yes", "Yes"), no: button("no", "No") };
    const input = () => {
      this.marks.change(this.user, { note: this.note.value });
      this.onChange();
    };
    // A browser's spelling check may send the text to its maker.
    const attributes = {
      placeholder: "Note",
      "aria-label": "Note",
      rows: 1,
      maxlength: 2000,
      spellcheck: false,
    };
    this.note = html("textarea", { ...attributes, input });
    return html("div.controls", {}, this.buttons.yes, this.buttons.no, this.note);
  }

  get verdict() {
    return this.marks.of(this.user).verdict;
  }

  mark(verdict) {
    this.marks.setVerdict(this.user, this.lead, verdict);
    this.onChange();
  }

  refresh() {
    const { verdict, earlier, note } = this.marks.of(this.user);
    this.node.dataset.verdict = verdict;
    for (const [name, button] of Object.entries(this.buttons))
      button.setAttribute("aria-pressed", name === verdict);
    if (this.note.value !== note) this.note.value = note;
    const [before, label] = [this.user.verdict, this.user.label].map(
      (value) => ["no", "yes"][value],
    );
    const returned = (earlier || before) && `marked ${earlier || before} before these posts`;
    this.known.textContent = returned || (label ? `labelled ${label}` : "");
  }

  /** Whether the card holds all the words. The other posts open if a word is only there. */
  search(words) {
    const textOf = (post) =>
      `${post.pieces.map(([text]) => text).join("")} ${post.name ?? ""} ${post.date ?? ""}`;
    const front = [this.user.name, ...this.groups, this.note.value, textOf(this.lead)]
      .join(" ")
      .toLowerCase();
    const missing = words.filter((word) => !front.includes(word));
    if (!missing.length) return true;
    const folded = this.others.map(textOf).join(" ").toLowerCase();
    if (!missing.every((word) => folded.includes(word))) return false;
    this.details.open = true;
    return true;
  }
}
