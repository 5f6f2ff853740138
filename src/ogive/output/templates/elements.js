// Text goes into the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const SVG = document.createRange().createContextualFragment("<svg></svg>").firstChild.namespaceURI;

function filled(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
