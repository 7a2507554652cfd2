"use strict";
// Names come from models and BUILD files, so they are only ever set as text.
const byId = (id) => document.getElementById(id);
const root = JSON.parse(byId("data").textContent);
const HEADING = 19;
let current = root;

function adopt(node) {
  for (const child of node.children) adopt(Object.assign(child, { parent: node }));
}

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// The squarified layout: fill the shorter side with a row, for as long as its boxes get squarer.
function* layout(nodes, { x, y, width, height }) {
  const scale = (width * height) / nodes.reduce((sum, node) => sum + node.size, 0);
  for (let start = 0, end; start < nodes.length; start = end) {
    const side = Math.min(width, height);
    let area = 0;
    let worst = Infinity;
    for (end = start; end < nodes.length; end++) {
      const grown = area + nodes[end].size * scale;
      const square = (grown / side) ** 2;
      const ratio = Math.max((nodes[start].size * scale) / square, square / (nodes[end].size * scale));
      if (ratio > worst) break;
      [area, worst] = [grown, ratio];
    }
    const depth = area / side;
    const upright = width >= height;
    let offset = 0;
    for (const node of nodes.slice(start, end)) {
      const length = (node.size * scale) / depth;
      yield [node, upright
        ? { x, y: y + offset, width: depth, height: length }
        : { x: x + offset, y, width: length, height: depth }];
      offset += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
}

function draw(nodes, frame) {
  for (const [node, { x, y, width, height }] of layout(nodes, frame)) {
    const open = node.children.length > 1 && width > 60 && height > 2.5 * HEADING;
    const box = add(byId("treemap"), "button");
    box.className = open ? "box parent" : "box";
    box.title = `${node.name}\n${node.amount}`;
    Object.assign(box.dataset, { group: node.group, name: node.name });
    box.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
    if (width > 36 && height > 17) {
      add(box, "span", node.short + (open || height < 34 ? "  " : "\n") + node.amount);
    }
    box.onclick = () => (node.children.length ? zoom(node) : describe(node));
    if (open) draw(node.children, { x: x + 2, y: y + HEADING, width: width - 4, height: height - HEADING - 2 });
  }
}

const leaves = (node) => (node.children.length ? node.children.flatMap(leaves) : [node]);

function describe(node) {
  const details = byId("details");
  details.replaceChildren();
  add(details, "h2", node.name);
  add(details, "p", `${node.amount}, ${((100 * node.size) / root.size).toFixed(1)}% of the library`);
  const files = leaves(node);
  const timed = files.filter((file) => file.seconds !== null);
  if (timed.length) {
    const seconds = timed.reduce((sum, file) => sum + file.seconds, 0).toFixed(1);
    add(details, "p", `Compile time: ${seconds} s` + (timed.length > 1 ? ` in ${timed.length} files` : ""));
  }
  if (node === root) return add(details, "small", "Click a box to see its files, and the ops and nodes that need them.");
  const uses = new Map(files.flatMap((file) => file.uses).map((use) => [use.op + use.types, use]));
  const list = add(details, "dl");
  for (const use of uses.values()) {
    add(add(list, "dt", use.op + " "), "small", use.types);
    for (const line of use.why) add(list, "dd", line);
  }
}

function redraw() {
  const map = byId("treemap");
  map.replaceChildren();
  draw(current.children, { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight });
}

function zoom(node) {
  current = node;
  const trail = byId("trail");
  trail.replaceChildren();
  for (let step = node; step; step = step.parent) {
    const link = add(trail, "button", step.name);
    link.onclick = () => zoom(step);
    trail.prepend(step.parent ? " / " : "", link);
  }
  redraw();
  describe(node);
}

const table = byId("files").tBodies[0];
byId("filter").oninput = ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const row of table.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
};
for (const button of document.querySelectorAll("[data-sort]")) {
  const key = button.dataset.sort;
  button.onclick = () => table.append(...[...table.rows].sort((a, b) => b.dataset[key] - a.dataset[key]));
}
addEventListener("resize", redraw);
adopt(root);
zoom(root);
