// The overview: counts over all users, not only the listed ones.

const FLAGGED = data.model ? "Flagged users" : "Users with a symptom";

function weekSections({ weeks, weeks_left_off: leftOff, totals }) {
  if (!weeks.length) return [];
  const manyYears = weeks.length > 52;
  const name = (week) =>
    new Date(week).toLocaleDateString("en-US", {
      month: "short",
      [manyYears ? "year" : "day"]: "numeric",
      timeZone: "UTC",
    });
  const columns = (values) =>
    weeks.map(([week, flagged, active]) => ({
      name: name(week),
      tip: `Week of ${week}: ${number(flagged)} of ${counted(active, "active user")}`,
      ...values(flagged, active),
    }));
  const xName = `Week, from Monday (${[...new Set([weeks[0], weeks.at(-1)].map(([week]) => week.slice(0, 4)))].join(" to ")})`;
  const layout = { xName, labelWidth: manyYears ? 68 : 56 };
  const counts = columns((flagged, active) => ({ value: flagged, behind: active }));
  const shares = columns((flagged, active) => ({ value: active ? (100 * flagged) / active : 0 }));
  const explanation = sentences(
    "Each counts once, in the week of their evidence. Pale bars are the active users, who posted that week.",
    totals.flagged_without_date &&
      `Left out for lack of a date: ${number(totals.flagged_without_date)}.`,
    leftOff && `${counted(leftOff, "earlier week")} did not fit.`,
  );
  return [
    section(`${FLAGGED} by week`, explanation, columnChart("Users by week", counts, layout)),
    section(
      "As a share of active users",
      "Those users divided by the week's active users. In a week with few active users, a single user moves it a long way.",
      columnChart("Share by week", shares, {
        ...layout,
        yFormat: (value) => `${value}%`,
        smallestStep: 0,
      }),
    ),
  ];
}

function daysSection({ days, last_day: last, totals }) {
  if (!days.length) return null;
  const columns = days.map(([day, users]) => {
    const name = { [-1]: "<0", [last]: `${last}+` }[day] ?? day;
    return { name, value: users, tip: `Day ${name}: ${counted(users, "user")}` };
  });
  const undated = totals.flagged_without_days;
  return section(
    "Days from vaccination to the evidence",
    sentences(
      `${FLAGGED}.`,
      undated && `Left out for lack of a vaccination date: ${number(undated)}.`,
    ),
    columnChart("Users by day", columns, { xName: "Days since vaccination", labelWidth: 32 }),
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
    ["Users with a label", number(totals.labelled)],
    totals.reviewed && ["Users with a verdict", number(totals.reviewed)],
    totals.returned && ["Users who posted after it", number(totals.returned)],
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
  const { users, posts, flagged, watched_own: own, flagged_without_symptom: unnamed } = overview.totals;
  const symptoms = section(
    data.model ? "Flagged users by symptom" : "Users by symptom",
    sentences(
      data.model ? "From the evidence and other flagged posts." : "From all their posts.",
      "A user can be in several groups, and negated mentions do not count.",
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
