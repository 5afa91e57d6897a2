// The model card.

const DIAGONAL = [
  [0, 0],
  [1, 1],
];

function thresholdSections({ validation, threshold }) {
  const rule = `A user is flagged at a probability of ${threshold.toFixed(2)} or more.`;
  if (!validation) {
    const why =
      "This model was trained without a search, so it has no cross-validated figures and its probabilities are not calibrated.";
    return section("The threshold", null, html("p", {}, `${rule} ${why}`));
  }
  const {
    auc,
    aupr,
    precision,
    recall,
    positive_share: share,
    false_positive_rate: falseRate,
  } = validation;
  const meaning = sentences(
    rule,
    `In cross-validation, ${percent(precision)} of the flagged users were positive, and ${percent(recall)} of the positive users were flagged.`,
    `That precision holds where ${percent(share)} of users are positive, as among the labelled ones, and is lower where fewer are.`,
  );
  const caveat =
    "The same folds chose the settings, so these figures are a little hopeful. ssmil evaluate gives unbiased ones.";
  const at = (x, y) => [[x, y, 5, "At the threshold"]];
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
    tiles([
      [percent(precision), "precision"],
      [percent(recall), "recall"],
      [auc.toFixed(3), "area under ROC"],
      [aupr.toFixed(3), "area under PR"],
    ]),
    section(
      "What the threshold means",
      null,
      html("p", {}, meaning),
      html("p.small.quiet", {}, caveat),
    ),
    html(
      "div.boxes.thirds",
      {},
      section("ROC", "The dot is the threshold; dashes are chance.", lineChart("ROC curve", roc)),
      section(
        "Precision and recall",
        "The dot is the threshold; dashes are chance.",
        lineChart("PR curve", pr),
      ),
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
        { style, format },
      ),
    );
  return html(
    "div",
    {},
    !model.converged && html("p.alert", {}, `The fit ${model.outcome}.`),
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
