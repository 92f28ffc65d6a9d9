// Draws spines, leaves and NICs in three rows, with each link's load. It uses charts.js.
"use strict";

/**
 * @typedef {{lower: string, upper: string, ofNic: boolean, up: number, down: number,
 *            capacity: number, fill: number}} FabricLink
 */

/** @param {Object} chart @returns {FabricLink[]} with the fullest last, to be drawn on top */
function fabricLinks(chart) {
  const links = chart.links.map(([lower, upper, ofNic, up, down, capacity]) => (
    { lower, upper, ofNic: ofNic === 1, up, down, capacity }
  ));
  const most = d3.max(links, (link) => Math.max(link.up, link.down)) || 1;
  for (const link of links) {
    link.fill = Math.min(Math.max(link.up, link.down) / (link.capacity || most), 1);
  }
  return links.sort((one, other) => one.fill - other.fill);
}

/** @param {FabricLink[]} links @returns {string[][]} spines, leaves and NICs, each in order */
function fabricRows(links) {
  const inOrder = (names) => [...new Set(names)]
    .sort((one, other) => one.localeCompare(other, "en", { numeric: true }));
  const ofNics = links.filter((link) => link.ofNic);
  const leaves = inOrder(ofNics.map((link) => link.upper));
  const between = links.filter((link) => !link.ofNic).flatMap((link) => [link.lower, link.upper]);
  const nicsOn = (leaf) => ofNics.filter((link) => link.upper === leaf).map((link) => link.lower);
  return [
    inOrder(between.filter((name) => !leaves.includes(name))),
    leaves,
    leaves.flatMap((leaf) => inOrder(nicsOn(leaf))),
  ];
}

/** @param {FabricLink} link @returns {string} */
function loadText(link) {
  const text = (rate) => (
    link.capacity ? `${Math.round(100 * rate / link.capacity)}%` : FORMATS.Gbps(rate)
  );
  return `↑${text(link.up)} ↓${text(link.down)}`;
}

/** @param {d3.Selection} svg @param {string} name @param {number[]} at @param {number} room */
function addDevice(svg, name, [x, y], room) {
  const width = Math.max(Math.min(room - 6, 150), 1);
  svg.append("rect").attr({ class: "device", x: x - width / 2, y: y - 11, width, height: 22 })
    .append("title").text(name);
  if (width > 40) {
    addText(svg, shortened(name, Math.floor(width / 6.6)), x, y, "middle");
  }
}

/** @param {d3.Selection} figure @param {Object} chart */
function drawFabric(figure, chart) {
  const links = fabricLinks(chart);
  const rows = fabricRows(links);
  const heights = rows[0].length > 0 ? [16, 176, 276] : [0, 36, 136];
  const svg = addCanvas(figure, heights[2] + 16);
  const placeOf = (row, name) => [
    WIDTH * (rows[row].indexOf(name) + 0.5) / rows[row].length, heights[row],
  ];
  const shade = d3.scale.linear().range(["#c9ced6", "#7a1d0b"]);
  const readout = figure.insert("p", "figcaption").attr("class", "readout");
  const labels = [];
  for (const link of links) {
    const isLevel = !link.ofNic && rows[1].includes(link.upper);
    const [x1, y1] = placeOf(link.ofNic ? 2 : 1, link.lower);
    const [x2, y2] = placeOf(link.ofNic || isLevel ? 1 : 0, link.upper);
    const crowd = link.ofNic ? rows[2].length : rows[0].length * rows[1].length;
    const told = `${link.lower} to ${link.upper}: ${loadText(link)}`;
    svg.append("line")
      .attr({ class: "link", x1, y1, x2, y2, stroke: shade(link.fill) })
      .attr("stroke-width", 1 + link.fill * (crowd > 64 ? 1 : 4))
      .on("mouseover", () => readout.text(told))
      .append("title").text(told);
    if (crowd <= 10) {
      // Neighbours take turns at two heights, so that their labels do not meet.
      const turn = rows[0].indexOf(link.upper) % 2;
      const along = link.ofNic || isLevel ? 0.45 : 0.22 + 0.14 * turn;
      labels.push([loadText(link), x1 + along * (x2 - x1), y1 + along * (y2 - y1) - (isLevel ? 20 : 0)]);
    }
  }
  labels.forEach(([text, x, y]) => addText(svg, text, x, y, "middle").attr("class", "on-link"));
  rows.forEach((names, row) => {
    names.forEach((name) => addDevice(svg, name, placeOf(row, name), WIDTH / names.length));
  });
  const fullest = links.at(-1);
  readout.text(`The fullest: ${fullest.lower} to ${fullest.upper}, ${loadText(fullest)}`);
}
