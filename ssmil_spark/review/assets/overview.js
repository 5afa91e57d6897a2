// The overview: counts over all users, not only the listed ones.

const FLAGGED = data.model ? "Flagged users" : "Users with a symptom";

function weekSections({ weeks, part_weeks: parts, weeks_left_off: leftOff, totals }) {
  if (!weeks.length) return [];
  const name = (week) => (parts.includes(week) ? `${week} (part of a week)` : week);
  const share = (flagged, active) => (active ? percent(flagged / active, 1) : "none");
  const table = [
    ["Week from", FLAGGED, "Active users", "Share"],
    ...weeks.map(([week, flagged, active]) => [
      name(week),
      number(flagged),
      number(active),
      share(flagged, active),
    ]),
  ];
  const weekly = (title, explanation, value, layout) => {
    const columns = weeks.map(([week, flagged, active]) => ({
      name: week,
      tip: `Week from ${name(week)}: ${number(flagged)} of ${counted(active, "active user")}`,
      value: value(flagged, active),
      partial: parts.includes(week),
    }));
    const drawn = columnChart(title, columns, {
      table,
      xName: "Week, from Monday",
      labelWidth: 84,
      ...layout,
    });
    return section(title, explanation, drawn);
  };
  const explanation = sentences(
    "A user counts in each week whose posts alone would flag them, so a past week never changes.",
    parts.length && "A pale bar is only part of a week.",
    totals.undated_posts &&
      `Left out for lack of a date: ${counted(totals.undated_posts, "post")}.`,
    leftOff && `${counted(leftOff, "other week")} did not fit.`,
  );
  return [
    weekly(`${FLAGGED} by week`, explanation, (flagged) => flagged),
    weekly(
      "As a share of active users",
      "Those users divided by all who posted that week. In a week with few active users, a single user moves it a long way.",
      (flagged, active) => (active ? (100 * flagged) / active : 0),
      { yFormat: (value) => `${value}%`, smallestStep: 0 },
    ),
  ];
}

function daysSection({ days, last_day: last, totals }) {
  if (!days.length) return null;
  const columns = days.map(([day, users]) => {
    const name = { [-1]: "<0", [last]: `${last}+` }[day] ?? day;
    return { name, value: users, tip: `Day ${name}: ${counted(users, "user")}` };
  });
  const table = [["Day", "Users"], ...columns.map(({ name, value }) => [name, number(value)])];
  const undated = totals.flagged_without_days;
  return section(
    "Days from vaccination to the evidence",
    sentences(
      `${FLAGGED}.`,
      undated && `Left out for lack of a vaccination date: ${number(undated)}.`,
    ),
    columnChart("Users by day", columns, {
      table,
      xName: "Days since vaccination",
      labelWidth: 32,
    }),
  );
}

function seriousSections({ watch, totals }) {
  return [
    ["own", "Serious events: the writer's own", "serious"],
    ["known", "Serious events: someone they know", "serious"],
    ["other", "Serious terms in news and hearsay", "faint"],
  ].map(([whose, title, style]) =>
    section(
      title,
      `${counted(totals[`watched_${whose}`], "user")}, whatever their score. Whose event it is was judged from the wording, and negated mentions do not count.`,
      barChart(title, watch[whose], { style }),
    ),
  );
}

function inputSection({ totals }) {
  const [since, until] = data.window;
  const facts = factList([
    since && ["Posts since", since],
    until && ["Posts until", until],
    ["Posts", number(totals.posts)],
    totals.undated_posts && ["Posts with no date", number(totals.undated_posts)],
    totals.labelled && ["Users with a label", number(totals.labelled)],
    totals.reviewed && ["Users with a verdict", number(totals.reviewed)],
    totals.returned && ["Of those, returned with other posts", number(totals.returned)],
    ...Object.entries(data.left_out).map(([reason, count]) => [
      `Left out: ${reason}`,
      number(count),
    ]),
  ]);
  const withheld =
    data.notes_withheld &&
    `The command printed ${counted(data.notes_withheld, "note")} on the input. Notes can name files and people, so they are not on this page.`;
  return section(
    "The input",
    withheld,
    facts,
    data.notes.map((note) => html("p.small.quiet", {}, `Note: ${note}.`)),
  );
}

function overviewPanel() {
  const overview = data.overview;
  const {
    users,
    posts,
    flagged,
    watched_own: own,
    flagged_without_symptom: unnamed,
  } = overview.totals;
  const symptoms = section(
    data.model ? "Flagged users by symptom" : "Users by symptom",
    sentences(
      data.model ? "From the evidence and other flagged posts." : "From all their posts.",
      "A user can be in several groups, and negated mentions do not count.",
      data.model && "The symptoms column of ssmil predict has the same groups for each user.",
      unnamed && `With no listed symptom: ${number(unnamed)}.`,
    ),
    barChart("Users by symptom group", overview.symptoms),
  );
  const share = users ? ` (${percent(flagged / users, 1)})` : "";
  return html(
    "div",
    {},
    tiles([
      [number(users), "users"],
      [number(posts), "posts"],
      [number(flagged), (data.model ? "flagged" : "mention a symptom") + share],
      [number(own), "report a serious event of their own"],
    ]),
    html(
      "div.boxes",
      {},
      symptoms,
      seriousSections(overview),
      weekSections(overview),
      daysSection(overview),
      inputSection(overview),
    ),
  );
}
