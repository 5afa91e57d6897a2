// Inline SVG charts. Each is drawn at its box's own width, so that its text keeps its size.

const MARGIN = { left: 46, right: 14, top: 10, bottom: 40 };
const HEIGHT = 230;

/** `table` has the figures, as a row of headings and then rows of cells. */
function chart(label, height, [headings, ...rows], draw) {
  const figure = svg("svg", { class: "chart", role: "img", "aria-label": label, height });
  const line = ([first, ...cells]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, String(first)),
      cells.map((cell) => html("td", {}, String(cell))),
    );
  const table = html(
    "table",
    { "aria-label": label },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        headings.map((name) => html("th", { scope: "col" }, name)),
      ),
    ),
    html("tbody", {}, rows.map(line)),
  );
  const figures = html("div.figures", { tabindex: 0 }, table);
  const box = html(
    "div",
    {},
    figure,
    html("details", {}, html("summary.small", {}, "Show as a table"), figures),
  );
  let drawn = 0;
  new ResizeObserver(() => {
    if (!box.clientWidth || box.clientWidth === drawn) return;
    figure.replaceChildren(
      ...draw((drawn = box.clientWidth))
        .flat(Infinity)
        .filter(Boolean),
    );
  }).observe(box);
  return box;
}

const label = (x, y, anchor, text, style = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: style }, String(text));
const tooltip = (text) => svg("title", {}, text);

/** About four round values, from zero to `most` or just past it. */
function ticksTo(most, smallestStep = 0) {
  const rough = Math.max((most || 1) / 4, smallestStep);
  const step = [1, 2, 5, 10]
    .map((m) => m * 10 ** Math.floor(Math.log10(rough)))
    .find((s) => s >= rough);
  return Array.from(
    { length: Math.max(Math.ceil(most / step), 1) + 1 },
    (_, i) => +(i * step).toPrecision(6),
  );
}

/** Grid lines, the names of the axes, and the functions from values to pixels. */
function axes(width, xRange, yTicks, { xName, yName, yFormat = number }) {
  const scale = (low, high, from, to) => (value) =>
    from + ((value - low) / (high - low)) * (to - from);
  const left = MARGIN.left + (yName ? 10 : 0);
  const x = scale(...xRange, left, width - MARGIN.right);
  const y = scale(yTicks[0], yTicks.at(-1), HEIGHT - MARGIN.bottom, MARGIN.top);
  const parts = yTicks.map((tick) => [
    svg("line", { class: "grid", x1: left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) }),
    label(left - 6, y(tick) + 4, "end", yFormat(tick)),
  ]);
  parts.push(label((left + width - MARGIN.right) / 2, HEIGHT - 4, "middle", xName));
  const middle = (HEIGHT - MARGIN.bottom + MARGIN.top) / 2;
  if (yName)
    parts.push(
      svg("g", { transform: `translate(11 ${middle}) rotate(-90)` }, label(0, 0, "middle", yName)),
    );
  return {
    x,
    y,
    parts,
    xTick: (value, text) => label(x(value), HEIGHT - MARGIN.bottom + 16, "middle", text),
  };
}

const compact = (value) => value.toLocaleString("en-US", { notation: "compact" });

/** `columns` have a name, a value and a tooltip, and may be `partial`. */
function columnChart(
  title,
  columns,
  { table, xName, yFormat = compact, smallestStep = 1, labelWidth = 56 },
) {
  return chart(title, HEIGHT, table, (width) => {
    const ticks = ticksTo(Math.max(...columns.map((column) => column.value)), smallestStep);
    const { x, y, parts, xTick } = axes(width, [-0.5, columns.length - 0.5], ticks, {
      xName,
      yFormat,
    });
    const step = x(1) - x(0);
    const thickness = Math.min(step * 0.78, 44);
    const every = Math.ceil(labelWidth / step);
    const bar = (i, value, style) =>
      svg("rect", {
        class: style,
        x: x(i) - thickness / 2,
        width: thickness,
        y: y(value),
        height: y(0) - y(value),
        rx: 1.5,
      });
    const bars = columns.map((column, i) => [
      svg("g", {}, tooltip(column.tip), bar(i, column.value, column.partial ? "faint" : "solid")),
      i % every === 0 && x(i) + labelWidth / 2 < width + MARGIN.right && xTick(i, column.name),
    ]);
    return [parts, bars];
  });
}

/** `rows` are pairs of a name and a value. */
function barChart(
  title,
  rows,
  { style = "solid", format = number, headings = ["Group", "Users"] } = {},
) {
  const ROW = 24;
  const LETTER = 6.8;
  if (!rows.length) return html("p.empty.quiet", {}, "None");
  const table = [headings, ...rows.map(([name, value]) => [name, format(value)])];
  return chart(title, rows.length * ROW, table, (width) => {
    const letters = Math.min(
      Math.max(...rows.map(([name]) => name.length)),
      Math.floor(width / 2 / LETTER),
    );
    const left = letters * LETTER + 14;
    const most = Math.max(...rows.map(([, value]) => Math.abs(value)));
    return rows.map(([name, value], i) => {
      const length = Math.max(((width - left - 60) * Math.abs(value)) / most, 2);
      const shortened = name.length > letters ? `${name.slice(0, letters - 1)}…` : name;
      return svg(
        "g",
        { transform: `translate(0 ${i * ROW})` },
        tooltip(name),
        label(left - 8, 16, "end", shortened, "strong"),
        svg("rect", { class: style, x: left, y: 5, width: length, height: 14, rx: 2 }),
        label(left + length + 6, 16, "start", format(value)),
      );
    });
  });
}

/** `line` and `guide` are lists of points. `dots` are points with a radius and a tooltip. */
function lineChart(
  title,
  { line, guide, dots = [], xTicks = [0, 0.5, 1], yTicks = [0, 0.5, 1], ...names },
) {
  const plain = (point) => point.slice(0, 2).map((value) => number(value));
  const table = names.table ?? [[names.xName, names.yName], ...line.map(plain)];
  return chart(title, HEIGHT, table, (width) => {
    const { x, y, parts, xTick } = axes(width, [xTicks[0], xTicks.at(-1)], yTicks, names);
    const path = (points, style) =>
      svg("polyline", {
        class: style,
        points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "),
      });
    return [
      parts,
      xTicks.map((tick) => xTick(tick, number(tick))),
      guide && path(guide, "guide"),
      path(line, "curve"),
      dots.map(([a, b, r, tip]) =>
        svg("circle", { class: "dot", cx: x(a), cy: y(b), r }, tooltip(tip)),
      ),
    ];
  });
}
