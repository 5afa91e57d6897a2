// What each list says about itself.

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
    return "Users with no listed symptom whose posts read like those in the queue. Mark as many of these as of the queue: they show a model which words are not the event.";
  return sentences(
    "Unlabelled users nearest the threshold, where your verdict teaches the model most.",
    !(data.overview.totals.labelled || data.overview.totals.reviewed) &&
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

function auditIntroduction() {
  const { audit, audits, least_audited: least } = data.review;
  const strata = new Map(audit.map((entry) => [entry.stratum, entry.stratum_size]));
  const waiting = [...strata.values()].reduce((sum, size) => sum + size, 0);
  return [
    sentences(
      `A random draw from the ${counted(waiting, "user")} who wait for a verdict, from every band of the score.`,
      `Go from the top and skip nobody. You may stop anywhere after the first ${least}, and more verdicts give narrower intervals.`,
      "Then make the page again with your verdicts, and it says here how many cases were found and missed.",
    ),
    audits.toReversed().map(auditSection),
  ];
}

function auditSection(audit) {
  const whole = (value) => number(Math.round(value));
  const tile = (name, meaning, format) => [
    audit[name] === null ? "unknown" : format(audit[name]),
    sentences(
      meaning,
      audit[name] !== null &&
        `(${audit[`${name}_interval`].map((end) => format(end)).join(" to ")})`,
    ),
  ];
  const ranker =
    audit.model === data.review.model ? "this page's ranking" : `the ranking by ${audit.model}`;
  return section(
    `The audit of ${audit.date}`,
    `${counted(audit.verdicts, "verdict")} on ${ranker}. The figures are for the ${counted(audit.users, "user")} who waited then, with 95% intervals.`,
    tiles([
      tile("precision", "of flagged users are positive", percent),
      tile("recall", "of positive users are flagged", percent),
      tile("missed", "positive users are not flagged", whole),
    ]),
  );
}

function notListed(name, total) {
  const missing = total - data.review[name].length;
  return missing > 0 && `${number(missing)} more did not fit or have no such post in this input.`;
}

function returnedIntroduction() {
  return sentences(
    "Users with a verdict, and with posts that it does not cover. Judge those posts alone.",
    notListed("returned", data.overview.totals.returned),
  );
}

function disputedIntroduction() {
  const { agreement, disputed_total: total } = data.review;
  return sentences(
    "Reviewers differ on these posts, so they train no model. A dispute ends when a reviewer changes their own verdict, under the same name.",
    agreement && `Over all users, ${agreement}.`,
    notListed("disputed", total),
  );
}

function notesIntroduction() {
  return sentences(
    "Users with a note and no verdict.",
    notListed("notes", data.review.notes_total),
  );
}
