// One post on a card: its text with the terms marked, its facts and its keywords.

const MARK_TITLES = {
  keyword: "Raised the score",
  symptom: "On the symptom list",
  watch: "On the watch list",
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
  return [
    keywordLine("Symptoms", symptoms),
    keywordLine(symptoms.length > 0 && "Context", context),
  ];
}
