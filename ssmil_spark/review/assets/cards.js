// One user in a list: the evidence, their other posts, earlier decisions, and the controls.

// Whose event a serious term is, or that it is denied.
const TIERS = {
  own: { style: "serious", note: "" },
  known: { style: "serious", note: ", someone they know" },
  other: { style: "plain", note: ", news or hearsay" },
  negated: { style: "plain", note: ", negated" },
};

const WHOSE = {
  own: "their own",
  known: "someone they know",
  news: "news or hearsay",
  denial: "a denial",
};

function probabilityText(probability) {
  if (probability > 0.995) return ">99%";
  return probability < 0.005 ? "<1%" : percent(probability);
}

function decisionLine(row) {
  const [from, until] = [row.reviewed_from, row.reviewed_until].map(
    (time) => moment(time) && time.slice(0, 10),
  );
  const posts =
    from && from !== until ? `from ${from} to ${until}` : `${from ? "of" : "up to"} ${until}`;
  const details = [WHOSE[row.whose], row.serious && "serious"].filter(Boolean);
  return html(
    "li",
    {},
    html("b", {}, html("bdi", {}, row.reviewer || "Earlier"), `: ${row.label || "a note"}`),
    html(
      "span.quiet",
      {},
      details.length > 0 && ` (${details.join(", ")})`,
      until && row.reviewed_from !== UNDATED && `, for the posts ${posts}`,
      row.decided_at && ` · decided ${row.decided_at.slice(0, 10)}`,
    ),
    row.note && html("p.note", { dir: "auto" }, row.note),
  );
}

/** A row's label, and the record of what was judged and how it was drawn. */
function verdictOf(row) {
  const names = ["label", "message_id", "model", ...DRAW_COLUMNS];
  return Object.fromEntries(names.map((name) => [name, row[name] ?? ""]));
}

class Card {
  /** `entry` names the user and perhaps the post to lead with. `list` is the list's id. */
  constructor(entry, list, marks, onChange) {
    Object.assign(this, { entry, list, marks, onChange, user: data.review.users[entry.user] });
    this.lead = this.user.posts[entry.post ?? 0];
    this.others = this.user.posts.filter((post) => post !== this.lead);
    this.watched = list === "watch" ? this.lead.watch : this.user.watch;
    this.groups = [...this.user.symptoms, ...this.watched.map(([group]) => group)].filter((group) =>
      this.user.posts.some((post) => post.groups.includes(group)),
    );
    // The model's opinion would sway the verdicts that it is measured by.
    this.isBlind = list === "audit";
    this.history = html("ul.history.small", { "aria-label": "Other decisions on this user" });
    const isEvidence = entry.post === undefined && !this.isBlind;
    const evidence = html(
      "div.evidence",
      {},
      this.heading(),
      postText(this.lead, isEvidence),
      isEvidence && keywordLines(this.lead),
      postFacts(this.lead),
      this.otherPosts(),
      this.history,
      this.confirmedPosts(),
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
      !this.isBlind &&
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
    const labelled =
      user.label !== null && !user.history && `labelled ${["no", "yes"][user.label]}`;
    return html(
      "div.heading",
      {},
      probability,
      html("bdi.name", {}, user.name),
      this.watched.map(([group, tier]) =>
        html(`span.chip.${TIERS[tier].style}`, {}, group, TIERS[tier].note),
      ),
      user.symptoms.map((group) => html("span.chip", {}, group)),
      copies,
      labelled && html("span.chip.plain", {}, labelled),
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
      html("li", {}, postText(post, this.user.posts[0] === post && !this.isBlind), postFacts(post)),
    );
    this.details = html("details", {}, html("summary.small", {}, summary), html("ul", {}, posts));
    this.details.open = this.others.some((post) =>
      post.watch.some(([, tier]) => TIERS[tier].style === "serious"),
    );
    return this.details;
  }

  confirmedPosts() {
    return this.user.confirmed?.map((post) =>
      html(
        "div.confirmed",
        {},
        html(
          "p.small.quiet",
          {},
          "Confirmed earlier. This stays a case, whatever you say of the posts above.",
        ),
        postText(post, false),
        postFacts(post),
      ),
    );
  }

  controls() {
    // The second click of a double click must not take the mark away again.
    const click = (verdict) => (event) =>
      this.mark(this.verdict === verdict && event.detail < 2 ? "" : verdict);
    const button = (verdict, label) => html(`button.${verdict}`, { click: click(verdict) }, label);
    this.buttons = { yes: button("yes", "Yes"), no: button("no", "No") };
    this.note = html("textarea", {
      placeholder: "Note",
      "aria-label": "Note",
      rows: 1,
      maxlength: 2000,
      spellcheck: false, // a browser's spelling check may send the text to its maker
      input: () => this.change({ note: this.note.value }),
    });
    this.whose = html(
      "select",
      { "aria-label": "Whose event", input: () => this.change({ whose: this.whose.value }) },
      html("option", { value: "" }, "Whose?"),
      Object.entries(WHOSE).map(([value, name]) => html("option", { value }, name)),
    );
    this.serious = html("input", {
      type: "checkbox",
      input: () => this.change({ serious: this.serious.checked ? "yes" : "" }),
    });
    const about = html(
      "div.about",
      {},
      this.whose,
      html("label.small", {}, this.serious, "Serious"),
    );
    return html("div.controls", {}, this.buttons.yes, this.buttons.no, this.note, about);
  }

  get verdict() {
    return this.marks.own(this.user).label ?? "";
  }

  mark(label) {
    const before = { ...this.marks.own(this.user), downloads: this.marks.downloads };
    const judged = {
      label,
      message_id: this.lead.pseudonym,
      model: data.review.model,
      draw: this.list,
    };
    this.change(verdictOf({ ...judged, ...drawOf(this.entry.user) }), before);
  }

  /** Puts back the verdict of an earlier row, and keeps the note. A slip that no download holds
   * leaves no trace, or it would withdraw a verdict from another browser. */
  restore(row) {
    const traceless = row.label || row.downloads === this.marks.downloads;
    this.change(traceless ? verdictOf(row) : { label: "" });
  }

  change(changes, replaced) {
    this.marks.change(this.user, changes);
    this.onChange(this, replaced);
  }

  refresh() {
    const own = this.marks.own(this.user);
    const { label = "", note = "", whose = "", serious } = own;
    this.node.dataset.verdict = label;
    for (const [name, button] of Object.entries(this.buttons))
      button.setAttribute("aria-pressed", name === label);
    if (this.note.value !== note) this.note.value = note;
    this.whose.value = whose;
    this.serious.checked = Boolean(serious);
    this.history.replaceChildren(...this.otherDecisions(own).map(decisionLine));
  }

  /** From the files that the page was made with and from this browser, which may both have one. */
  otherDecisions(own) {
    const stored = this.marks.rowsOf(this.user);
    const thread = (row) => threadOf({ ...row, user_id: this.user.pseudonym });
    const repeats = (other, row) =>
      (other.note ?? "") === row.note && (decides(other) || !row.label);
    const isStored = (row) =>
      stored.some((other) => thread(other) === thread(row) && repeats(other, row));
    const given = (this.user.history ?? []).filter((row) => !isStored(row));
    return [...given, ...stored.filter((row) => row !== own && (row.label || row.note))];
  }

  /** Whether the card shows the group and all the words. The other posts open if they must. */
  matches(group, words) {
    const textOf = (post) =>
      `${post.pieces.map(([text]) => text).join("")} ${post.name ?? ""} ${post.date ?? ""}`;
    const front = [
      this.user.name,
      ...this.groups,
      this.note.value,
      this.history.textContent,
      textOf(this.lead),
    ]
      .join(" ")
      .toLowerCase();
    const missing = words.filter((word) => !front.includes(word));
    const folded = missing.length ? this.others.map(textOf).join(" ").toLowerCase() : "";
    const found =
      (!group || this.groups.includes(group)) && missing.every((word) => folded.includes(word));
    this.unfold(
      found && (missing.length > 0 || Boolean(group && !this.lead.groups.includes(group))),
    );
    return found;
  }

  /** What a filter opened closes with it, and what the reviewer opened stays. */
  unfold(needed) {
    if (needed && !this.details.open) this.details.open = this.isUnfolded = true;
    else if (!needed && this.isUnfolded) this.details.open = this.isUnfolded = false;
  }
}
