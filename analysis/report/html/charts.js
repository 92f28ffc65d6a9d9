// Draws each <figure> of a page from the JSON inside it, and again whenever the page's width changes.
// page_charts.cc writes that JSON from the structs in analysis/metrics/charts.h.
/* global COLOURS, FORMATS, addAxis, addCanvas, addMarker, addText, drawFabric, drawLinkMap,
   drawTimeline, nearest, scaleFor, shortened, showOnHover, strokeOf, widthOf */
"use strict";

/**
 * Adds an axis whose positions are named by dates. Where all are on one day, it shows their times.
 * @param {d3.Selection} svg
 * @param {d3.Scale} x
 * @param {string[]} dates
 * @param {number} bottom
 */
function addDateAxis(svg, x, dates, bottom) {
  const isOneDay = dates[0].slice(0, 10) === dates.at(-1).slice(0, 10);
  const step = Math.ceil(84 / (x(1) - x(0)));
  for (let index = dates.length - 1; index >= 0; index -= step) {
    const text = isOneDay ? dates[index].slice(11, 19) : dates[index].slice(0, 10);
    addText(svg, text, x(index), bottom + 12, "middle");
  }
}

/**
 * Draws a LineChart. A point is [x, y], or [x, y, low, high] if it has an interval.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawLines(figure, chart) {
  const perRow = Math.min(Math.floor(widthOf(figure) / 170), chart.lines.length);
  const legendWidth = Math.min(widthOf(figure) / perRow, chart.lines.length > 1 ? 220 : 800);
  const legendRows = Math.ceil(chart.lines.length / perRow);
  const [left, right, top] = [84, widthOf(figure) - 48, 14 + 18 * legendRows];
  const bottom = top + 230;
  const svg = addCanvas(figure, bottom + 44);
  const points = chart.lines.flatMap((line) => line.points);
  const rulePositions = (vertical) => chart.rules
    .filter((rule) => rule.vertical === vertical && !chart.steps).map((rule) => rule.at);
  const positions = points.map(([at]) => at).concat(rulePositions(true));
  const dates = chart.x.labels;
  const x = dates.length > 0
    ? d3.scale.linear().domain([-0.5, dates.length - 0.5]).range([left, right])
    : scaleFor(positions, chart.x.log, [left, right]);
  const heights = points.flatMap((point) => point.slice(1)).concat(rulePositions(false));
  const y = scaleFor(chart.steps ? heights.concat(0.4) : heights, chart.y.log, [bottom, top]);
  if (dates.length > 0) {
    addDateAxis(svg, x, dates, bottom);
  } else {
    addAxis(svg, x, chart.x.unit, "bottom", bottom, bottom - top);
  }
  addAxis(svg, y, chart.y.unit, "left", left, right - left);
  addText(svg, chart.x.title, (left + right) / 2, bottom + 34, "middle");
  addText(svg, chart.y.title, -(top + bottom) / 2, 10, "middle").attr("transform", "rotate(-90)");

  for (const [index, { name, at, vertical }] of chart.rules.entries()) {
    if (vertical) {
      svg.append("line").attr({ class: "rule", x1: x(at), x2: x(at), y1: top, y2: bottom });
      addText(svg, name, x(at) - 4, top + 8 + 14 * (index % 3), "end").attr("class", "on-link");
    } else if (at >= y.domain()[0]) {
      svg.append("line").attr({ class: "rule", x1: left, x2: right, y1: y(at), y2: y(at) });
      addText(svg, name, right + 5, y(at));
    }
  }
  const path = d3.svg.line().x(([at]) => x(at)).y(([, value]) => y(value))
    .interpolate(chart.steps ? "step-before" : "linear");
  chart.lines.forEach((line, index) => {
    const slowest = line.points[line.points.length - 1];
    const drawn = chart.steps ? [...line.points, [slowest[0], y.domain()[0]]] : line.points;
    svg.append("path").attr("d", path(drawn)).attr(strokeOf(index));
    for (const [at, value, low, high] of chart.steps ? [] : line.points) {
      if (low !== undefined) {
        svg.append("path").attr("d", `M${x(at)},${y(low)}V${y(high)}`).attr(strokeOf(index));
      }
      addMarker(svg, index, x(at), y(value));
    }
    const legendX = legendWidth * (index % perRow);
    const legendY = 10 + 18 * Math.floor(index / perRow);
    svg.append("path").attr("d", `M${legendX},${legendY}h34`).attr(strokeOf(index));
    if (!chart.steps) {
      addMarker(svg, index, legendX + 17, legendY);
    }
    addText(svg, shortened(line.name, Math.floor((legendWidth - 44) / 7)), legendX + 40, legendY);
  });

  const marks = chart.lines.flatMap((line) => line.points.map((point) => [line.name, ...point]));
  showOnHover(svg, (across, down) => {
    const mark = nearest(marks, ([, at, value]) => Math.hypot(x(at) - across, y(value) - down));
    if (!mark) {
      return null;
    }
    const [name, at, value, ...interval] = mark;
    const format = FORMATS[chart.y.unit];
    const range = interval.length > 0 ? ` (${interval.map(format).join(" to ")})` : "";
    return `${name}\n${dates[at] || FORMATS[chart.x.unit](at)}: ${format(value)}${range}`;
  });
}

/**
 * Draws a HeatMap. A cell is [row, column, value, failed, isLowerBound]. All cells of one shade
 * form a single path, which keeps a map of thousands of cells fast.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawHeatMap(figure, chart) {
  const LEVELS = 8;
  const format = FORMATS[chart.unit];
  const letters = Math.min(Math.floor(widthOf(figure) / 22), 26);
  const labelWidth = (names) => Math.min(d3.max(names, (name) => name.length), letters) * 7 + 12;
  const textOf = (cell) => (cell[3] ? "✕ " : "") + (cell[4] ? "≥" : "") + format(cell[2]);
  const left = labelWidth(chart.rows);
  const width = Math.min((widthOf(figure) - left - 10) / chart.columns.length, 110);
  const height = Math.min(Math.max(width, 200 / chart.rows.length), 28);
  const rotateLabels = width < labelWidth(chart.columns);
  const top = rotateLabels ? labelWidth(chart.columns) : 22;
  const bottom = top + height * chart.rows.length;
  const svg = addCanvas(figure, bottom + 46);

  const ends = d3.extent(chart.cells.map((cell) => cell[2]).concat(chart.good, chart.bad));
  const level = d3.scale.linear().domain(chart.good < chart.bad ? ends : ends.reverse())
    .range([0, LEVELS]);
  const levelOf = (value) => Math.min(Math.floor(level(value)), LEVELS - 1);
  const shade = d3.scale.linear().domain([0, LEVELS - 1]).range(["#eaf1fa", "#08306b"]);
  const corner = ([row, column]) => `M${left + column * width},${top + row * height}`;
  const keyWidth = Math.min((widthOf(figure) - 48) / LEVELS, 64);
  const gap = width > 12 ? 1 : 0;
  for (const step of d3.range(LEVELS)) {
    const boxes = chart.cells.filter((cell) => levelOf(cell[2]) === step)
      .map((cell) => `${corner(cell)}h${width - gap}v${height - gap}h${gap - width}z`);
    svg.append("path").attr({ d: boxes.join(""), fill: shade(step) });
    svg.append("rect").attr("fill", shade(step))
      .attr({ x: 24 + step * keyWidth, y: bottom + 12, width: keyWidth, height: 10 });
  }
  for (const step of d3.range(0, LEVELS + 1, 2)) {
    addText(svg, format(level.invert(step)), 24 + step * keyWidth, bottom + 34, "middle");
  }

  if (width >= 60) {
    for (const cell of chart.cells) {
      const [row, column, value] = cell;
      addText(svg, textOf(cell), left + (column + 0.5) * width, top + (row + 0.5) * height, "middle")
        .style("fill", levelOf(value) >= LEVELS / 2 ? "#fff" : "#000");
    }
  } else {
    const crosses = chart.cells.filter((cell) => cell[3])
      .map((cell) => `${corner(cell)}l${width},${height}m0,${-height}l${-width},${height}`);
    svg.append("path").attr({ d: crosses.join(""), stroke: "#ff5a1f", fill: "none" });
  }
  chart.rows.forEach((name, row) => {
    if (row % Math.ceil(14 / height) === 0) {
      addText(svg, shortened(name, letters), left - 6, top + (row + 0.5) * height, "end");
    }
  });
  chart.columns.forEach((name, column) => {
    const middle = left + (column + 0.5) * width;
    if (!rotateLabels) {
      addText(svg, shortened(name, letters), middle, top - 10, "middle");
    } else if (column % Math.ceil(14 / width) === 0) {
      addText(svg, shortened(name, letters), 6 - top, middle).attr("transform", "rotate(-90)");
    }
  });

  showOnHover(svg, (x, y) => {
    const [row, column] = [Math.floor((y - top) / height), Math.floor((x - left) / width)];
    const cell = chart.cells.find((each) => each[0] === row && each[1] === column);
    return cell && `${chart.rows[row]}, ${chart.columns[column]}: ${textOf(cell)}`;
  });
}

/**
 * Returns the ends of a ratio's interval. A very wide one must not squeeze the chart's other marks.
 * @param {{value: number, low: number, high: number}} ratio
 * @returns {number[]}
 */
function endsOf({ value, low, high }) {
  return [Math.max(low, value / 4), Math.min(high, value * 4)];
}

/**
 * Draws a ChangeChart: each metric's ratio of after to before, with its interval. On a narrow page,
 * each name is above its row.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawChanges(figure, chart) {
  const isNarrow = widthOf(figure) < 600;
  const rowHeight = isNarrow ? 36 : 22;
  const [left, right] = [isNarrow ? 16 : 260, widthOf(figure) - 96];
  const bottom = rowHeight * chart.rows.length + 4;
  const svg = addCanvas(figure, bottom + 40);
  const [minimum, maximum] = [1 / (1 + chart.margin), 1 + chart.margin];
  const ends = chart.rows.flatMap((row) => endsOf(row.ratio));
  const x = scaleFor(ends.concat(minimum, maximum), true, [left, right]);
  svg.append("rect")
    .attr({ class: "phase", x: x(minimum), width: x(maximum) - x(minimum), height: bottom });
  addAxis(svg, x, "ratio", "bottom", bottom, bottom);
  svg.append("line").attr({ class: "rule", x1: x(1), x2: x(1), y2: bottom });
  addText(svg, "after ÷ before", (left + right) / 2, bottom + 32, "middle");
  chart.rows.forEach(({ name, ratio, verdict }, index) => {
    const y = rowHeight * (index + 1) - 10;
    const style = { worse: 1, better: 2 }[verdict] || 0;
    const place = isNarrow ? [0, y - 14] : [left - 10, y, "end"];
    addText(svg, shortened(name, 38), ...place);
    svg.append("path").attr({ d: `M${x(ratio.low)},${y}H${x(ratio.high)}`, stroke: COLOURS[style] })
      .attr("stroke-width", 2);
    addMarker(svg, style, x(ratio.value), y);
    addText(svg, verdict, right + 12, y).attr("font-weight", style > 0 ? "bold" : null);
  });
  showOnHover(svg, (_, down) => {
    const row = chart.rows[Math.floor(down / rowHeight)];
    return row && `${row.name}: ${row.ratio.text}, ${row.verdict}`;
  });
}

/**
 * Draws a ScatterChart. A point is named if its name fits beside it without covering another.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawScatter(figure, chart) {
  const [left, right, top, bottom] = [64, widthOf(figure) - 16, 20, 280];
  const svg = addCanvas(figure, bottom + 44);
  const scaleOf = (side, range) => (
    scaleFor(chart.points.flatMap((point) => endsOf(point[side])).concat(1), true, range)
  );
  const [x, y] = [scaleOf("x", [left, right]), scaleOf("y", [bottom, top])];
  addAxis(svg, x, "ratio", "bottom", bottom, bottom - top);
  addAxis(svg, y, "ratio", "left", left, right - left);
  addText(svg, chart.x, (left + right) / 2, bottom + 34, "middle");
  addText(svg, chart.y, -(top + bottom) / 2, 10, "middle").attr("transform", "rotate(-90)");
  const labels = [];
  for (const point of chart.points) {
    const [across, down] = [x(point.x.value), y(point.y.value)];
    const whiskers = `M${x(point.x.low)},${down}H${x(point.x.high)}`
      + `M${across},${y(point.y.low)}V${y(point.y.high)}`;
    svg.append("path").attr({ d: whiskers, stroke: COLOURS[0] });
    svg.append("circle").attr({ cx: across, cy: down, r: 5, stroke: COLOURS[0], "stroke-width": 2 })
      .attr("fill", point.marked ? COLOURS[0] : "var(--paper)");
    const name = shortened(point.name, Math.floor((right - left) / 14));
    const length = 7 * name.length;
    const start = across + 8 + length > right ? across - 8 - length : across + 8;
    const line = [down - 12, down + 12].find((height) => labels.every((other) => (
      Math.abs(other.line - height) > 13 || other.start > start + length || other.end < start
    )));
    if (line !== undefined) {
      labels.push({ start, end: start + length, line });
      addText(svg, name, start, line);
    }
  }
  showOnHover(svg, (across, down) => {
    const point = nearest(chart.points, (each) => (
      Math.hypot(x(each.x.value) - across, y(each.y.value) - down)
    ));
    return point && `${point.name}\n${chart.y}: ${point.y.text}\n${chart.x}: ${point.x.text}`;
  });
}

const DRAW = {
  lines: drawLines,
  heat: drawHeatMap,
  timeline: drawTimeline,
  changes: drawChanges,
  scatter: drawScatter,
  fabric: drawFabric,
  links: drawLinkMap,
};
const MIN_WIDTH = 200;
let drawnWidth = 0;

/** Draws every chart, unless they already have the page's width, or the page is hidden. */
function drawCharts() {
  const width = document.querySelector("main").clientWidth;
  if (width === drawnWidth || width < MIN_WIDTH) {
    return;
  }
  for (const figure of document.querySelectorAll("figure")) {
    d3.select(figure).selectAll(":scope > :not(script, figcaption)").remove();
    const chart = JSON.parse(figure.querySelector("script").textContent);
    DRAW[figure.dataset.chart](d3.select(figure), chart);
  }
  drawnWidth = width;
}

drawCharts();
window.addEventListener("resize", drawCharts);
for (const event of ["beforeprint", "afterprint"]) {
  window.addEventListener(event, () => {
    document.body.classList.toggle("paper", event === "beforeprint");
    drawCharts();
  });
}
