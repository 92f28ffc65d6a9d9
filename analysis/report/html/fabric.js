// Draws spines, leaves and NICs in three rows, with each link's load. charts.js calls drawFabric.
/* global FORMATS, addCanvas, addText, nearest, shortened, showOnHover, widthOf */
/* exported drawFabric */
"use strict";

/**
 * @typedef {{lower: string, upper: string, ofNic: boolean, up: number, down: number,
 *            capacity: number, utilization: number}} FabricLink
 */

/**
 * Unpacks the links, and sorts the fullest last so that it is drawn on top. Rates are in Gb/s.
 * @param {Object} chart
 * @returns {FabricLink[]}
 */
function fabricLinks(chart) {
  const links = chart.links.map(([lower, upper, ofNic, up, down, capacity]) => (
    { lower, upper, ofNic: ofNic === 1, up, down, capacity }
  ));
  const maxRate = d3.max(links, (link) => Math.max(link.up, link.down)) || 1;
  for (const link of links) {
    link.utilization = Math.min(Math.max(link.up, link.down) / (link.capacity || maxRate), 1);
  }
  return links.sort((one, other) => one.utilization - other.utilization);
}

/**
 * Returns the sorted names of the spines, the leaves and the NICs.
 * @param {FabricLink[]} links
 * @returns {string[][]}
 */
function fabricRows(links) {
  const sortedNames = (names) => [...new Set(names)]
    .sort((one, other) => one.localeCompare(other, "en", { numeric: true }));
  const nicLinks = links.filter((link) => link.ofNic);
  const leaves = sortedNames(nicLinks.map((link) => link.upper));
  const switchNames = links.filter((link) => !link.ofNic)
    .flatMap((link) => [link.lower, link.upper]);
  const nicsOn = (leaf) => nicLinks.filter((link) => link.upper === leaf).map((link) => link.lower);
  return [
    sortedNames(switchNames.filter((name) => !leaves.includes(name))),
    leaves,
    leaves.flatMap((leaf) => sortedNames(nicsOn(leaf))),
  ];
}

/**
 * Formats a link's load in each direction: as a share of its capacity if that is known.
 * @param {FabricLink} link
 * @returns {string}
 */
function loadText(link) {
  const text = (rate) => (
    link.capacity ? `${Math.round(100 * rate / link.capacity)}%` : FORMATS.Gbps(rate)
  );
  return `↑${text(link.up)} ↓${text(link.down)}`;
}

/**
 * Adds a box for a switch or NIC, with its name if that fits.
 * @param {d3.Selection} svg
 * @param {string} name
 * @param {number[]} at
 * @param {number} availableWidth
 */
function addDevice(svg, name, [x, y], availableWidth) {
  const width = Math.max(Math.min(availableWidth - 6, 150), 1);
  svg.append("rect").attr({ class: "device", x: x - width / 2, y: y - 11, width, height: 22 })
    .append("title").text(name);
  if (width > 40) {
    addText(svg, shortened(name, Math.floor(width / 6.6)), x, y, "middle");
  }
}

/**
 * Draws a FabricLoad.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawFabric(figure, chart) {
  const width = widthOf(figure);
  const links = fabricLinks(chart);
  const rows = fabricRows(links);
  const heights = rows[0].length > 0 ? [16, 176, 276] : [0, 36, 136];
  const svg = addCanvas(figure, heights[2] + 16);
  const positionOf = (row, name) => [
    width * (rows[row].indexOf(name) + 0.5) / rows[row].length, heights[row],
  ];
  const shade = d3.scale.linear().range(["#b9c0ca", "#c2410c"]);
  const drawn = [];
  const labels = [];
  for (const link of links) {
    const joinsTwoLeaves = !link.ofNic && rows[1].includes(link.upper);
    const [x1, y1] = positionOf(link.ofNic ? 2 : 1, link.lower);
    const [x2, y2] = positionOf(link.ofNic || joinsTwoLeaves ? 1 : 0, link.upper);
    const linksInLayer = link.ofNic ? rows[2].length : rows[0].length * rows[1].length;
    const description = `${link.lower} to ${link.upper}: ${loadText(link)}`;
    svg.append("line")
      .attr({ class: "link", x1, y1, x2, y2, stroke: shade(link.utilization) })
      .attr("stroke-width", 1 + link.utilization * (linksInLayer > 64 ? 1 : 4));
    drawn.push({ x1, y1, x2, y2, description });
    if (linksInLayer <= width / 170) {
      // The labels of neighbouring links alternate between two heights, to avoid overlap.
      const stagger = rows[0].indexOf(link.upper) % 2;
      const along = link.ofNic || joinsTwoLeaves ? 0.45 : 0.22 + 0.14 * stagger;
      const lift = joinsTwoLeaves ? 20 : 0;
      labels.push([loadText(link), x1 + along * (x2 - x1), y1 + along * (y2 - y1) - lift]);
    }
  }
  labels.forEach(([text, x, y]) => addText(svg, text, x, y, "middle").attr("class", "on-link"));
  rows.forEach((names, row) => {
    names.forEach((name) => addDevice(svg, name, positionOf(row, name), width / names.length));
  });
  const fullest = links.at(-1);
  figure.insert("p", "figcaption").attr("class", "readout")
    .text(`The fullest link: ${fullest.lower} to ${fullest.upper}, ${loadText(fullest)}`);
  showOnHover(svg, (x, y) => {
    const link = nearest(drawn, ({ x1, y1, x2, y2 }) => {
      const [dx, dy] = [x2 - x1, y2 - y1];
      const along = Math.min(Math.max(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy), 0), 1);
      return Math.hypot(x1 + along * dx - x, y1 + along * dy - y);
    });
    return link && link.description;
  });
}
