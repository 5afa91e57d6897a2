// The model card.

const DIAGONAL = [
  [0, 0],
  [1, 1],
];

function expectation({ expected, caveat, why_unknown: why }) {
  if (!expected) return `Its precision and recall on these users are unknown: ${why}.`;
  const figure = (name) =>
    `${percent(expected[name])} (${expected[`${name}_interval`].map((end) => percent(end)).join(" to ")})`;
  return sentences(
    `On new users like these, expect ${figure("precision")} of the flagged to be positive, and ${figure("recall")} of the positive to be flagged.`,
    `That rests on ${counted(expected.verdicts, "held-out labelled user")}, with 95% intervals, and holds where ${percent(expected.positive_share, 1)} of users are positive.`,
    caveat,
  );
}

function thresholdSections(model) {
  const { validation, threshold, expected } = model;
  const rule = `A user is flagged at a probability of ${threshold.toFixed(2)} or more.`;
  if (!validation) {
    const why =
      "This model was trained without a search, so it has no cross-validated figures and its probabilities are not calibrated.";
    return section("The threshold", null, html("p", {}, `${rule} ${why}`));
  }
  const {
    auc,
    auc_interval: interval,
    positive_share: share,
    false_positive_rate: falseRate,
  } = validation;
  const { precision, recall } = expected ?? {};
  const caveat = sentences(
    `The curves are from cross-validation among the labelled users${validation.weighted ? ", weighted by the audit" : " alone"}.`,
    `There the area under the ROC curve is ${auc.toFixed(2)} (${interval.map((end) => end.toFixed(2)).join(" to ")}).`,
    "The same folds chose the settings, so they are a little hopeful.",
  );
  const at = (x, y) => (expected ? [[x, y, 5, "At the threshold"]] : []);
  const legend = expected ? "The dot is the threshold; dashes are chance." : "Dashes are chance.";
  const most = Math.max(...validation.calibration.map(([, , users]) => users));
  const bins = validation.calibration.map(([x, y, users]) => [
    x,
    y,
    2.5 + 5 * Math.sqrt(users / most),
    counted(users, "user"),
  ]);
  const roc = {
    line: validation.roc,
    guide: DIAGONAL,
    dots: at(falseRate, recall),
    xName: "False positive rate",
    yName: "Recall",
  };
  const pr = {
    line: validation.pr,
    guide: [
      [0, share],
      [1, share],
    ],
    dots: at(recall, precision),
    xName: "Recall",
    yName: "Precision",
  };
  const calibration = {
    line: validation.calibration,
    guide: DIAGONAL,
    dots: bins,
    xName: "Probability",
    yName: "Share positive",
  };
  return [
    section(
      "What the threshold means",
      null,
      html("p", {}, `${rule} ${expectation(model)}`),
      html("p.small.quiet", {}, caveat),
    ),
    html(
      "div.boxes.thirds",
      {},
      section("ROC", legend, lineChart("ROC curve", roc)),
      section("Precision and recall", legend, lineChart("PR curve", pr)),
      section(
        "Calibration",
        "Larger dots have more users; dashes are ideal.",
        lineChart("Calibration", calibration),
      ),
    ),
  ];
}

function convergenceSection({ convergence, outcome }) {
  const line = convergence.map(([iteration, residual]) => [iteration, Math.log10(residual)]);
  const powers = line.map(([, power]) => power);
  const low = Math.floor(Math.min(...powers));
  const figure =
    line.length > 1 &&
    lineChart("Residual by iteration", {
      line,
      table: [
        ["Iteration", "Residual"],
        ...convergence.map(([step, residual]) => [step, residual.toExponential(1)]),
      ],
      xTicks: ticksTo(line.at(-1)[0], 1),
      yTicks: ticksTo(Math.max(...powers) - low, 1).map((tick) => tick + low),
      yFormat: (power) => `1e${power}`,
      xName: "Iteration",
      yName: "Residual",
    });
  return section("Convergence", `The fit ${outcome}.`, figure);
}

function trainingSections(model) {
  const { positive, negative, unlabelled } = model.users;
  const shown = (value) =>
    typeof value === "number" ? String(+value.toPrecision(3)) : String(value);
  const unused = [
    !model.encoder && "encoder_weight",
    ...(model.solver === "nssm" ? ["a", "b"] : []),
  ];
  const settings = Object.entries(model.settings).filter(([name]) => !unused.includes(name));
  const counts = factList([
    ["Model", model.name],
    ["Positive users", number(positive)],
    ["Negative users", number(negative)],
    ["Unlabelled users", number(unlabelled)],
    ["Posts", number(model.posts)],
    ["Terms", number(model.terms)],
    ["Terms in use", number(model.terms_used)],
    ["Encoder", model.encoder ? "yes" : "no"],
  ]);
  const values = factList([
    ["solver", model.solver],
    ...settings.map(([name, value]) => [name, shown(value)]),
  ]);
  return [
    section("Training data", null, counts),
    section("Settings", null, values, html("p.small.quiet", {}, `Why: ${model.search}.`)),
  ];
}

function modelPanel() {
  const model = data.model;
  const format = (weight) => `${weight > 0 ? "+" : "−"}${Math.abs(weight).toFixed(2)}`;
  const keywords = (title, pairs, style) =>
    section(
      title,
      null,
      barChart(
        title,
        pairs.map(([term, weight]) => [keywordName(term), weight]),
        { style, format, headings: ["Keyword", "Weight"] },
      ),
    );
  return html(
    "div",
    {},
    !model.converged && html("p.alert", {}, `The fit ${model.outcome}.`),
    model.warnings.map((warning) => html("p.alert", {}, `Warning: ${warning}.`)),
    thresholdSections(model),
    html(
      "div.boxes",
      {},
      keywords("Keywords that raise a score", model.raising, "solid"),
      keywords("Keywords that lower it", model.lowering, "muted"),
    ),
    html("div.boxes.thirds", {}, trainingSections(model), convergenceSection(model)),
  );
}
