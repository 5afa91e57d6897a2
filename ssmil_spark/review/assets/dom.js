// The page's data, and small helpers. Text reaches the document only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** `html("p.small.quiet", {title: "x", click: handler}, "text", node)`. Falsy children are skipped. */
function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return filled(node, attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const sentences = (...parts) => parts.filter(Boolean).join(" ");
const keywordName = (term) => term.replace(/^not_/, "(not) ");

function section(title, explanation, ...content) {
  const explained = explanation && html("p.small.quiet", {}, explanation);
  return html("section.box", {}, html("h2", {}, title), explained, content);
}

function factList(pairs) {
  const rows = pairs
    .filter(Boolean)
    .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl.facts", {}, rows);
}

function tiles(pairs) {
  const tile = ([value, name]) =>
    html("div.box", {}, html("strong", {}, value), html("span.quiet", {}, name));
  return html("div.tiles", {}, pairs.map(tile));
}
