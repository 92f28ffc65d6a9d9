// Draws each <figure> of a page from the JSON inside it. page.cc writes that JSON from the structs
// in analysis/metrics/charts.h. Lines differ in dash and marker, and a heat map's cells in
// lightness, so that no chart depends on colour.
/* global drawFabric, drawLinkMap */
"use strict";

const WIDTH = 920;
const COLOURS = ["#0b5cad", "#c2410c", "#15733b", "#7e22ce"];
const DASHES = [null, "8 4", "2 3", "10 3 2 3"];
const MARKERS = ["circle", "square", "triangle-up", "diamond"];

/**
 * Formats a value with the largest unit that fits. Each of `names` is `base` times the one before.
 * @param {number} value
 * @param {number} base
 * @param {string[]} names
 * @returns {string}
 */
function withPrefix(value, base, names) {
  let power = 0;
  while (Math.abs(value) >= base ** (power + 1) && power + 1 < names.length) {
    power += 1;
  }
  return value === 0 ? "0" : `${Number((value / base ** power).toPrecision(3))} ${names[power]}`;
}

/** @type {Object<string, function(number): string>} */
const FORMATS = {
  number: (value) => String(Number(value.toPrecision(3))),
  us: (value) => withPrefix(value * 1e3, 1000, ["ns", "µs", "ms", "s"]),
  Gbps: (value) => withPrefix(value * 1e9, 1000, ["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"]),
  GBps: (value) => FORMATS.Gbps(value * 8),
  bytes: (value) => withPrefix(value, 1024, ["B", "KiB", "MiB", "GiB"]),
  share: (value) => `${FORMATS.number(value * 100)}%`,
  ratio: (value) => `${FORMATS.number(value)}×`,
};

/**
 * Cuts the text to `maximum` characters, ending it with an ellipsis.
 * @param {string} text
 * @param {number} maximum
 * @returns {string}
 */
function shortened(text, maximum) {
  return text.length > maximum ? `${text.slice(0, maximum - 1)}…` : text;
}

/**
 * Adds an SVG element above the figure's caption.
 * @param {d3.Selection} figure
 * @param {number} height
 * @returns {d3.Selection}
 */
function addCanvas(figure, height) {
  return figure.insert("svg", "figcaption").attr({
    viewBox: `0 0 ${WIDTH} ${height}`,
    role: "img",
    "aria-label": figure.select("figcaption").text(),
  });
}

/**
 * Adds text that is vertically centred on `y`.
 * @param {d3.Selection} parent
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} anchor
 * @returns {d3.Selection}
 */
function addText(parent, text, x, y, anchor = "start") {
  return parent.append("text").attr({ x, y, dy: "0.35em", "text-anchor": anchor }).text(text);
}

/**
 * Makes a scale that covers the values, with a small margin. A linear scale includes zero.
 * @param {number[]} values
 * @param {boolean} log
 * @param {number[]} range
 * @returns {d3.Scale}
 */
function scaleFor(values, log, range) {
  if (!log) {
    const domain = [Math.min(0, d3.min(values)), d3.max(values) * 1.05 || 1];
    return d3.scale.linear().domain(domain).range(range);
  }
  const [minimum, maximum] = d3.extent(values.filter((value) => value > 0));
  const margin = Math.max((maximum / minimum) ** 0.04, 1.03);
  return d3.scale.log().domain([minimum / margin, maximum * margin]).range(range).clamp(true);
}

/**
 * Chooses round tick values: powers of two for bytes, and powers of ten on other log scales.
 * @param {d3.Scale} scale
 * @param {string} unit
 * @returns {number[]}
 */
function ticksOf(scale, unit) {
  const [minimum, maximum] = scale.domain();
  if (!scale.base || (maximum / minimum < 9 && unit !== "bytes")) {
    return d3.scale.linear().domain([minimum, maximum]).ticks(6);
  }
  const base = unit === "bytes" ? 2 : 10;
  const factors = base === 10 && maximum / minimum < 2000 ? [1, 2, 5] : [1];
  const ticks = d3.range(-12, 45)
    .flatMap((power) => factors.map((factor) => factor * base ** power))
    .filter((tick) => tick >= minimum && tick <= maximum);
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / 11) === 0);
}

/**
 * Adds an axis at the coordinate `at`, with grid lines that are `length` pixels long.
 * @param {d3.Selection} parent
 * @param {d3.Scale} scale
 * @param {string} unit
 * @param {"left"|"bottom"} side
 * @param {number} at
 * @param {number} length
 * @param {number[]} ticks
 */
function addAxis(parent, scale, unit, side, at, length, ticks = ticksOf(scale, unit)) {
  const axis = d3.svg.axis().scale(scale).orient(side).tickValues(ticks).tickFormat(FORMATS[unit]);
  const transform = side === "left" ? `translate(${at},0)` : `translate(0,${at})`;
  parent.append("g").attr({ class: "axis", transform }).call(axis.tickSize(-length).tickPadding(6));
}

/**
 * Returns the SVG attributes of the line with this index.
 * @param {number} index
 * @returns {Object}
 */
function strokeOf(index) {
  return {
    fill: "none",
    stroke: COLOURS[index % COLOURS.length],
    "stroke-width": 2,
    "stroke-dasharray": DASHES[index % DASHES.length],
  };
}

/**
 * Adds the marker of the line with this index.
 * @param {d3.Selection} svg
 * @param {number} index
 * @param {number} x
 * @param {number} y
 */
function addMarker(svg, index, x, y) {
  return svg.append("path").attr({
    d: d3.svg.symbol().type(MARKERS[index % MARKERS.length]).size(45)(),
    transform: `translate(${x},${y})`,
    fill: COLOURS[index % COLOURS.length],
  });
}

/**
 * Draws a LineChart. A point is [x, y], or [x, y, low, high] if it has an interval.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawLines(figure, chart) {
  const legendRows = Math.ceil(chart.lines.length / 4);
  const [left, right, top] = [90, WIDTH - 62, 14 + 18 * legendRows];
  const bottom = top + 230;
  const svg = addCanvas(figure, bottom + 44);
  const points = chart.lines.flatMap((line) => line.points);
  const rulePositions = (vertical) => chart.rules
    .filter((rule) => rule.vertical === vertical && !chart.steps).map((rule) => rule.at);
  const positions = points.map(([at]) => at).concat(rulePositions(true));
  const x = scaleFor(positions, chart.x.log, [left, right]);
  const heights = points.flatMap((point) => point.slice(1)).concat(rulePositions(false));
  const y = scaleFor(chart.steps ? heights.concat(0.4) : heights, chart.y.log, [bottom, top]);
  addAxis(svg, x, chart.x.unit, "bottom", bottom, bottom - top);
  addAxis(svg, y, chart.y.unit, "left", left, right - left);
  addText(svg, chart.x.title, (left + right) / 2, bottom + 34, "middle");
  addText(svg, chart.y.title, -(top + bottom) / 2, 10, "middle").attr("transform", "rotate(-90)");

  for (const [index, { name, at, vertical }] of chart.rules.entries()) {
    if (vertical) {
      svg.append("line").attr({ class: "rule", x1: x(at), x2: x(at), y1: top, y2: bottom });
      addText(svg, name, x(at) - 4, bottom - 10 - 14 * (index % 3), "end");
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
      addMarker(svg, index, x(at), y(value)).append("title")
        .text(`${FORMATS[chart.x.unit](at)}: ${FORMATS[chart.y.unit](value)}`);
    }
    const [legendX, legendY] = [left + 200 * (index % 4), 10 + 18 * Math.floor(index / 4)];
    svg.append("path").attr("d", `M${legendX},${legendY}h34`).attr(strokeOf(index));
    if (!chart.steps) {
      addMarker(svg, index, legendX + 17, legendY);
    }
    addText(svg, shortened(line.name, 24), legendX + 40, legendY);
  });
}

/**
 * Draws a HeatMap. A cell is [row, column, value, failed]. All cells of one shade form a single
 * path, which keeps a map of thousands of cells fast.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawHeatMap(figure, chart) {
  const LEVELS = 8;
  const format = FORMATS[chart.unit];
  const labelWidth = (names) => Math.min(d3.max(names, (name) => name.length), 26) * 7 + 12;
  const left = labelWidth(chart.rows);
  const width = Math.min((WIDTH - left - 10) / chart.columns.length, 110);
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
  const gap = width > 12 ? 1 : 0;
  for (const step of d3.range(LEVELS)) {
    const boxes = chart.cells.filter((cell) => levelOf(cell[2]) === step)
      .map((cell) => `${corner(cell)}h${width - gap}v${height - gap}h${gap - width}z`);
    svg.append("path").attr({ d: boxes.join(""), fill: shade(step) });
    svg.append("rect")
      .attr({ x: left + step * 64, y: bottom + 12, width: 64, height: 10, fill: shade(step) });
  }
  for (const step of d3.range(0, LEVELS + 1, 2)) {
    addText(svg, format(level.invert(step)), left + step * 64, bottom + 34, "middle");
  }

  if (width >= 60) {
    for (const [row, column, value, failed] of chart.cells) {
      const text = (failed ? "✕ " : "") + format(value);
      addText(svg, text, left + (column + 0.5) * width, top + (row + 0.5) * height, "middle")
        .style("fill", levelOf(value) >= LEVELS / 2 ? "#fff" : null);
    }
  } else {
    const crosses = chart.cells.filter((cell) => cell[3])
      .map((cell) => `${corner(cell)}l${width},${height}m0,${-height}l${-width},${height}`);
    svg.append("path").attr({ d: crosses.join(""), stroke: "#ff5a1f", fill: "none" });
  }
  chart.rows.forEach((name, row) => {
    if (row % Math.ceil(14 / height) === 0) {
      addText(svg, shortened(name, 26), left - 6, top + (row + 0.5) * height, "end");
    }
  });
  chart.columns.forEach((name, column) => {
    const middle = left + (column + 0.5) * width;
    if (!rotateLabels) {
      addText(svg, shortened(name, 26), middle, top - 10, "middle");
    } else if (column % Math.ceil(14 / width) === 0) {
      addText(svg, shortened(name, 26), 6 - top, middle).attr("transform", "rotate(-90)");
    }
  });

  const readout = figure.insert("div", "figcaption").attr("class", "readout");
  svg.on("mousemove", () => {
    const [x, y] = d3.mouse(svg.node());
    const [row, column] = [Math.floor((y - top) / height), Math.floor((x - left) / width)];
    const cell = chart.cells.find((each) => each[0] === row && each[1] === column);
    readout.text(cell ? `${chart.rows[row]}, ${chart.columns[column]}: ${format(cell[2])}` : "");
  });
}

/**
 * Draws the part of a timeline that lies in the domain of `x`. A mark is [begin, end, value], and a
 * phase is [begin, end, name].
 * @param {d3.Selection} plot
 * @param {Object} chart
 * @param {d3.Scale} x
 * @param {function(number): number} topOf Gives the y coordinate of a track's top.
 */
function drawTracks(plot, chart, x, topOf) {
  const [[from, to], [left, right]] = [x.domain(), x.range()];
  const bottom = topOf(chart.tracks.length);
  const visible = (spans) => spans.filter(([begin, end]) => end >= from && begin <= to);
  const widthOf = ([begin, end]) => Math.max(x(end) - x(begin), 1.5);
  const band = (span, top) => `M${x(span[0])},${top}h${widthOf(span)}V${bottom}H${x(span[0])}z`;

  const bursts = chart.tracks.filter((track) => track.shades)
    .flatMap((track) => visible(track.marks));
  plot.append("path")
    .attr({ d: bursts.map((span) => band(span, topOf(0))).join(""), fill: "#fdeedd" });
  visible(chart.phases).forEach((phase, index, shown) => {
    const next = shown[index + 1];
    plot.append("rect").attr({ x: x(phase[0]), width: widthOf(phase), height: 20, fill: "#dde2e8" })
      .append("title").text(phase[2]);
    const maxLetters = Math.floor((x(next ? next[0] : to) - x(phase[0]) - 4) / 6.5);
    if (maxLetters >= 5) {
      const name = phase[2].length > maxLetters ? phase[2].replace(/ alone$/, "") : phase[2];
      addText(plot, shortened(name, maxLetters), x(phase[0]) + 2, 10);
    }
  });
  const seconds = d3.svg.axis().scale(x).ticks(8).tickSize(topOf(0) - bottom).tickPadding(6)
    .tickFormat((at) => `${x.tickFormat(8)(at)} s`);
  plot.append("g").attr({ class: "axis time", transform: `translate(0,${bottom})` }).call(seconds);

  chart.tracks.forEach((track, index) => {
    const marks = visible(track.marks);
    const values = (marks.length > 0 ? marks : track.marks).map((mark) => mark[2]);
    const y = scaleFor(values, false, [topOf(index + 1) - 6, topOf(index) + 24]);
    addAxis(plot, y, track.unit, "left", left, right - left, y.ticks(3));
    const dashes = marks.map((mark) => `M${x(mark[0])},${y(mark[2])}h${widthOf(mark)}`);
    plot.append("path").attr({ class: "marks", d: dashes.join(""), "stroke-width": 2.5 })
      .attr("stroke", COLOURS[track.shades ? 1 : 0]);
    addText(plot, track.name, left + 2, topOf(index) + 13).attr("font-weight", "bold");
  });
}

/**
 * Draws a TimelineChart, with controls to zoom and pan.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawTimeline(figure, chart) {
  const MIN_SECONDS = 1e-4;
  const topOf = (track) => 22 + 112 * track;
  const bottom = topOf(chart.tracks.length);
  const controls = figure.insert("div", "figcaption");
  const svg = addCanvas(figure, bottom + 24);
  const plot = svg.append("g");
  const spans = chart.tracks.flatMap((track) => track.marks).concat(chart.phases);
  const wholeRun = [d3.min(spans, (span) => span[0]), d3.max(spans, (span) => span[1])];
  const x = d3.scale.linear().range([70, WIDTH - 24]).clamp(true);

  function show(from, to) {
    const length = Math.min(Math.max(to - from, MIN_SECONDS), wholeRun[1] - wholeRun[0]);
    const begin = Math.min(Math.max(from, wholeRun[0]), wholeRun[1] - length);
    plot.selectAll("*").remove();
    drawTracks(plot, chart, x.domain([begin, begin + length]), topOf);
  }
  // Returns a handler that moves both ends of the view, by these fractions of its length.
  const panOrZoom = (startShift, endShift) => () => {
    const [from, to] = x.domain();
    show(from + startShift * (to - from), to + endShift * (to - from));
  };
  controls.append("button").text("Zoom in").on("click", panOrZoom(0.25, -0.25));
  controls.append("button").text("Zoom out").on("click", panOrZoom(-0.5, 0.5));
  controls.append("button").text("Earlier").on("click", panOrZoom(-0.5, -0.5));
  controls.append("button").text("Later").on("click", panOrZoom(0.5, 0.5));
  controls.append("button").text("Whole run").on("click", () => show(...wholeRun));
  controls.append("span").attr("class", "readout").text("Or drag across the chart to zoom.");
  controls.style("margin-bottom", "8px");
  show(...wholeRun);

  const overlay = svg.append("g").attr("class", "brush");
  const brush = d3.svg.brush().x(x).on("brushend", () => {
    if (!brush.empty()) {
      show(...brush.extent());
    }
    overlay.call(brush.clear());
  });
  overlay.call(brush).selectAll("rect").attr({ y: topOf(0), height: bottom - topOf(0) });
}

/**
 * Draws a ChangeChart: each metric's ratio of after to before, with its interval.
 * @param {d3.Selection} figure
 * @param {Object} chart
 */
function drawChanges(figure, chart) {
  const [left, right, bottom] = [260, WIDTH - 110, 22 * chart.rows.length + 4];
  const svg = addCanvas(figure, bottom + 40);
  const [minimum, maximum] = [1 / (1 + chart.margin), 1 + chart.margin];
  const ends = chart.rows.flatMap((row) => [
    Math.max(row.low, row.ratio / 4), Math.min(row.high, row.ratio * 4),
  ]);
  const x = scaleFor(ends.concat(minimum, maximum), true, [left, right]);
  svg.append("rect")
    .attr({ x: x(minimum), width: x(maximum) - x(minimum), height: bottom, fill: "#e3e6ea" });
  addAxis(svg, x, "ratio", "bottom", bottom, bottom);
  svg.append("line").attr({ class: "rule", x1: x(1), x2: x(1), y2: bottom });
  addText(svg, "after ÷ before", (left + right) / 2, bottom + 32, "middle");
  chart.rows.forEach((row, index) => {
    const y = 22 * index + 12;
    const style = { worse: 1, better: 2 }[row.verdict] || 0;
    addText(svg, shortened(row.name, 38), left - 10, y, "end");
    svg.append("path").attr({ d: `M${x(row.low)},${y}H${x(row.high)}`, stroke: COLOURS[style] })
      .attr("stroke-width", 2);
    addMarker(svg, style, x(row.ratio), y);
    addText(svg, row.verdict, right + 12, y).attr("font-weight", style > 0 ? "bold" : null);
  });
}

const DRAW = {
  lines: drawLines,
  heat: drawHeatMap,
  timeline: drawTimeline,
  changes: drawChanges,
  fabric: drawFabric,
  links: drawLinkMap,
};
for (const figure of document.querySelectorAll("figure")) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  DRAW[figure.dataset.chart](d3.select(figure), chart);
}
