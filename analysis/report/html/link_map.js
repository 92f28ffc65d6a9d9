// Draws the links of an acceptance test with their verdicts: as a wiring diagram if that fits the
// window, and otherwise as a grid with a row for each leaf. It draws in screen pixels, so the text
// keeps its size on a phone. link_map.cc writes the data, and charts.js calls drawLinkMap.
/* global addCanvas, addText, widthOf */
/* exported drawLinkMap */
"use strict";

/**
 * @typedef {{isUplink: boolean, lower: string, upper: string, state: string, up: string,
 *            down: string, speed: string, port: string, column: number}} TestedLink
 * @typedef {{name: string, nics: TestedLink[], uplinks: TestedLink[]}} Leaf
 * @typedef {{leaves: Leaf[], spines: string[]}} TestedFabric
 */

/** From best to worst. Each name is also a class in page.css, after "link-". */
const LINK_STATES = {
  pass: { rank: 0, mark: "", title: "passed" },
  untested: { rank: 1, mark: "○", title: "not tested" },
  inconclusive: { rank: 2, mark: "?", title: "inconclusive" },
  fail: { rank: 3, mark: "✕", title: "failed" },
  missing: { rank: 4, mark: "–", title: "missing" },
};
const LETTER_WIDTH = 7;
const LINE_HEIGHT = 17;
const MAX_NICS_IN_ROW = 64;

const rankOfLink = (link) => LINK_STATES[link.state].rank;
const isSuspect = (link) => rankOfLink(link) > LINK_STATES.untested.rank;
const farEndOf = (link) => (link.isUplink ? link.upper || "unknown spine" : link.lower);

/**
 * Cuts the middle out of a name that is too wide, because names and addresses differ at the end.
 * @param {string} name
 * @param {number} width
 * @returns {string}
 */
function fitted(name, width) {
  const letters = Math.max(Math.floor(width / LETTER_WIDTH), 4);
  const head = Math.floor((letters - 1) / 3);
  return name.length <= letters ? name : `${name.slice(0, head)}…${name.slice(head + 1 - letters)}`;
}

/**
 * Groups the links by leaf, and gives each uplink the column of its spine. Parallel links to one
 * spine get a column each.
 * @param {Object} chart
 * @returns {TestedFabric}
 */
function testedFabric(chart) {
  const leaves = new Map();
  for (const [isUplink, ...indexes] of chart.links) {
    const [lower, upper, state, up, down, speed, port] = indexes.map((at) => chart.texts[at]);
    const name = isUplink ? lower : upper;
    if (!leaves.has(name)) {
      leaves.set(name, { name, nics: [], uplinks: [] });
    }
    leaves.get(name)[isUplink ? "uplinks" : "nics"]
      .push({ isUplink: isUplink === 1, lower, upper, state, up, down, speed, port });
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  const bySpine = (leaf) => d3.nest().key(farEndOf).entries(leaf.uplinks);
  const groups = [...leaves.values()].flatMap(bySpine);
  const spines = d3.nest().key((group) => group.key).sortKeys(compare).entries(groups)
    .flatMap(({ key, values }) => Array(d3.max(values, (each) => each.values.length)).fill(key));
  for (const { key, values } of groups) {
    values.forEach((link, index) => Object.assign(link, { column: spines.indexOf(key) + index }));
  }
  return { leaves: [...leaves.values()].sort((a, b) => compare(a.name, b.name)), spines };
}

/**
 * @param {TestedLink} link
 * @returns {string}
 */
function linkReadout(link) {
  const name = link.isUplink ? `${link.lower}/${link.upper}` : link.lower;
  const upper = link.upper || (link.isUplink ? "the spine" : "its leaf");
  const details = [link.port, link.speed].filter((text) => text).join(", ");
  const values = link.state === "missing" ? ""
    : ` To ${upper}: ${link.up}. From ${upper}: ${link.down}.`;
  return `${name}${details ? ` (${details})` : ""}: ${LINK_STATES[link.state].title}.${values}`;
}

/**
 * Adds the symbol of a link that did not pass.
 * @param {d3.Selection} svg
 * @param {string} state
 * @param {number} x
 * @param {number} y
 */
function addLinkMark(svg, state, x, y) {
  if (state !== "pass") {
    const mark = svg.append("g").attr("class", `link-mark link-${state}`);
    mark.append("circle").attr({ cx: x, cy: y, r: 7 });
    addText(mark, state === "untested" ? "" : LINK_STATES[state].mark, x, y, "middle");
  }
}

/**
 * Draws the spines above the leaves, and each leaf's NICs below it.
 * @param {d3.Selection} svg
 * @param {TestedFabric} fabric
 * @param {number} width
 * @param {function(?TestedLink)} show
 * @returns {number} The height.
 */
function drawWiring(svg, { leaves, spines }, width, show) {
  const leafY = spines.length > 0 ? 170 : 12;
  const slot = width / leaves.length;
  const leafX = (index) => width * (index + 0.5) / leaves.length;
  const spineX = (index) => width * (index + 0.5) / spines.length;
  const [wires, boxes, marks] = [svg.append("g"), svg.append("g"), svg.append("g")];
  const addBox = (name, x, y, boxWidth) => {
    const box = boxes.append("g");
    box.append("rect")
      .attr({ class: "device", x: x - boxWidth / 2, y: y - 10, width: boxWidth, height: 20 });
    addText(box, fitted(name, boxWidth - 4), x, y, "middle");
    box.append("title").text(name);
    return box;
  };
  const drawn = [];
  leaves.forEach((leaf, index) => {
    const [x, boxWidth] = [leafX(index), Math.min(slot - 8, 280)];
    const left = x - boxWidth / 2 + 4;
    addBox(leaf.name, x, leafY, boxWidth);
    for (const link of leaf.uplinks) {
      const end = spineX(link.column);
      // Near the leaf its links are too close together, and in the middle they cross.
      drawn.push([link, `M${x},${leafY - 10}L${end},22`, x + 0.3 * (end - x), leafY - 51]);
    }
    leaf.nics.forEach((link, row) => {
      const y = leafY + 32 + 25 * row;
      wires.append("path").attr({ class: "wire link-pass", d: `M${left},${y}v-25` });
      drawn.push([link, `M${left},${y}h24`, left + 12, y]);
      addBox(link.lower, x + 14, y, boxWidth - 28).on("mousemove", () => show(link));
    });
  });
  spines.forEach((name, index) => (
    addBox(name, spineX(index), 12, Math.min(width / spines.length - 8, 200))
  ));
  for (const [link, d, x, y] of drawn.sort(([a], [b]) => rankOfLink(a) - rankOfLink(b))) {
    wires.append("path").attr({ class: `wire link-${link.state}`, d });
    wires.append("path").attr({ class: "wire-target", d }).on("mousemove", () => show(link));
    addLinkMark(marks, link.state, x, y);
  }
  return leafY + 22 + 25 * d3.max(leaves, (leaf) => leaf.nics.length);
}

/**
 * Returns the grid's rows, with the worst leaves first. A leaf with many NICs takes several rows.
 * @param {Leaf[]} leaves
 * @returns {{name: string, links: TestedLink[], rank: number}[]}
 */
function gridRows(leaves) {
  return leaves.flatMap((leaf) => (
    d3.range(0, Math.max(leaf.nics.length, 1), MAX_NICS_IN_ROW).map((first) => {
      const links = leaf.nics.slice(first, first + MAX_NICS_IN_ROW)
        .map((link, column) => Object.assign(link, { column }))
        .concat(first === 0 ? leaf.uplinks : []);
      return { name: leaf.name || "leaf unknown", links, rank: d3.max(links, rankOfLink) };
    })
  )).sort((one, other) => other.rank - one.rank);
}

/**
 * Names a row's worst links under it.
 * @param {d3.Selection} svg
 * @param {TestedLink[]} suspects
 * @param {function(TestedLink): number} middleOf
 * @param {number} top
 * @param {number} width
 * @returns {number} The height of the labels.
 */
function addRowLabels(svg, suspects, middleOf, top, width) {
  const MAX_LABELS = 3;
  const labelled = suspects.slice(0, MAX_LABELS);
  labelled.forEach((link, line) => {
    const { mark, title } = LINK_STATES[link.state];
    const others = line === MAX_LABELS - 1 ? suspects.length - MAX_LABELS : 0;
    const text = `${mark} ${fitted(farEndOf(link), width - 180)} ${title}`
      + (others > 0 ? `, and ${others} more` : "");
    const label = addText(svg, text, 0, top + (line + 0.5) * LINE_HEIGHT);
    const length = label.attr("class", "link-label").node().getComputedTextLength();
    label.attr("x", Math.max(Math.min(middleOf(link) - 5, width - length), 0));
  });
  return labelled.length * LINE_HEIGHT;
}

/**
 * Draws a row for each leaf, with a cell for each of its uplinks and NICs. All cells of one state
 * form a single path, which keeps a grid of thousands of cells fast.
 * @param {d3.Selection} svg
 * @param {TestedFabric} fabric
 * @param {number} width
 * @param {function(?TestedLink)} show
 * @returns {number} The height.
 */
function drawLinkGrid(svg, { leaves, spines }, width, show) {
  const [MAX_LABELLED_ROWS, MAX_MARKS_IN_ROW] = [24, 8];
  const rows = gridRows(leaves);
  const left = Math.min(d3.max(rows, (row) => row.name.length) * LETTER_WIDTH + 12, width * 0.28);
  const nicColumns = Math.min(d3.max(leaves, (leaf) => leaf.nics.length), MAX_NICS_IN_ROW);
  const gap = spines.length > 0 ? 14 : 0;
  const cell = Math.min((width - left - gap - 8) / (spines.length + nicColumns), 28);
  const nicsLeft = left + spines.length * cell + gap;
  const leftOf = (link) => (link.isUplink ? left : nicsLeft) + link.column * cell;
  const middleOf = (link) => leftOf(link) + cell / 2;
  const thin = Math.max(Math.min(Math.floor(560 / rows.length), LINE_HEIGHT), 3);
  if (spines.length > 0) {
    addText(svg, "uplinks", nicsLeft - gap, 8, "end").attr("class", "link-label");
  }
  addText(svg, "host links", nicsLeft, 8).attr("class", "link-label");

  const cells = svg.append("g");
  const boxes = new Map(Object.keys(LINK_STATES).map((state) => [state, []]));
  let [y, freeForName] = [20, 0];
  rows.forEach((row, index) => {
    const suspects = row.links.filter(isSuspect).sort((a, b) => rankOfLink(b) - rankOfLink(a));
    const tall = suspects.length > 0 || (row.rank > 0 && index < MAX_LABELLED_ROWS);
    Object.assign(row, { top: y, height: tall ? LINE_HEIGHT : thin });
    const [across, down] = [cell > 5 ? cell - 1 : cell, row.height - 1];
    for (const link of row.links) {
      boxes.get(link.state).push(`M${leftOf(link).toFixed(1)},${y}h${across}v${down}h${-across}z`);
    }
    if (y >= freeForName) {
      addText(svg, fitted(row.name, left - 8), left - 8, y + 8, "end");
      freeForName = y + LINE_HEIGHT;
    }
    for (const link of suspects.slice(0, MAX_MARKS_IN_ROW).reverse()) {
      addLinkMark(svg, link.state, middleOf(link), y + 8);
    }
    y += row.height;
    y += index < MAX_LABELLED_ROWS ? addRowLabels(svg, suspects, middleOf, y, width) : 0;
  });
  const hatch = svg.append("pattern").attr({
    id: "hatch", width: 4, height: 4, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)",
  });
  hatch.append("rect").attr({ width: 1.5, height: 4 });
  for (const [state, paths] of boxes) {
    cells.append("path").attr({ class: `cells link-${state}`, d: paths.join("") });
  }
  svg.on("mousemove", () => {
    const [atX, atY] = d3.mouse(svg.node());
    const row = rows.find(({ top, height }) => atY >= top && atY < top + height);
    const near = (link) => Math.abs(middleOf(link) - atX);
    // A mark may be wider than its cell.
    const links = (row ? row.links : [])
      .filter((link) => near(link) <= Math.max(cell / 2, isSuspect(link) ? 7 : 0));
    show(links.sort((a, b) => isSuspect(b) - isSuspect(a) || near(a) - near(b))[0]);
  });
  return y + LINE_HEIGHT;
}

/**
 * Draws FabricResults, and draws them again when the window's width changes.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawLinkMap(figure, chart) {
  const [MIN_SLOT, MAX_WIRED_NICS] = [84, 16];
  const fabric = testedFabric(chart);
  const { leaves, spines } = fabric;
  const links = leaves.flatMap((leaf) => leaf.nics.concat(leaf.uplinks));
  const longestNic = d3.max(links, (link) => (link.isUplink ? 0 : link.lower.length));
  const leafSlot = Math.max(MIN_SLOT, longestNic * LETTER_WIDTH + 40);
  const legend = figure.insert("p", "figcaption").attr("class", "legend");
  for (const [state, { mark, title }] of Object.entries(LINK_STATES)) {
    const count = links.filter((link) => link.state === state).length;
    if (count > 0) {
      const entry = legend.append("span");
      entry.append("i").attr("class", `link-${state}`).text(state === "untested" ? "" : mark);
      entry.append("span").text(`${count.toLocaleString("en")} ${title}`);
    }
  }
  const svg = addCanvas(figure, 0);
  const readout = figure.insert("p", "figcaption").attr("class", "readout");
  const show = (link) => readout.classed("of-link", Boolean(link))
    .text(link ? linkReadout(link) : "Point at a link for its values.");
  svg.on("mouseleave", () => show(null));
  const width = widthOf(figure);
  const fits = Math.max(leaves.length * leafSlot, spines.length * MIN_SLOT) <= width
    && leaves.every((leaf) => leaf.name && leaf.nics.length <= MAX_WIRED_NICS);
  const height = (fits ? drawWiring : drawLinkGrid)(svg, fabric, width, show);
  svg.attr("viewBox", `0 0 ${width} ${height}`);
  show(null);
}
