// The scales, axes, marks and text that the charts share. Lines differ in dash and marker, so that no
// chart depends on colour.
/* exported COLOURS, FORMATS, addAxis, addCanvas, addMarker, addText, nearest, scaleFor, shortened,
   showOnHover, strokeOf, widthOf */
"use strict";

const COLOURS = ["var(--blue)", "var(--orange)", "var(--green)", "var(--purple)"];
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
  count: (value) => FORMATS.number(value),
  flag: (value) => FORMATS.number(value),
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
 * A chart is drawn at the size that it is shown, so that its text keeps its size.
 * @param {d3.Selection} figure
 * @returns {number}
 */
function widthOf(figure) {
  return figure.node().clientWidth;
}

/**
 * Shows text beside the pointer while it is over a chart.
 * @param {d3.Selection} svg
 * @param {function(number, number): ?string} textAt Takes the pointer's position in the chart.
 */
function showOnHover(svg, textAt) {
  const tooltip = d3.select("body").selectAll(".tooltip").data([0]);
  tooltip.enter().append("div").attr({ class: "tooltip", hidden: "" });
  svg.on("mouseleave", () => tooltip.attr("hidden", "")).on("mousemove", () => {
    const text = textAt(...d3.mouse(svg.node()));
    tooltip.text(text).attr("hidden", text ? null : "");
    const room = document.documentElement.clientWidth - tooltip.node().offsetWidth - 4;
    tooltip.style("left", `${Math.max(Math.min(d3.event.clientX + 12, room), 0)}px`)
      .style("top", `${d3.event.clientY + 16}px`);
  });
}

/**
 * Returns the item with the smallest distance, if that is within reach of the pointer.
 * @param {Array} items
 * @param {function(*): number} distanceOf In pixels.
 * @returns {*}
 */
function nearest(items, distanceOf) {
  let [found, least] = [null, 24];
  for (const item of items) {
    const distance = distanceOf(item);
    [found, least] = distance < least ? [item, distance] : [found, least];
  }
  return found;
}

/**
 * Adds an SVG element above the figure's caption.
 * @param {d3.Selection} figure
 * @param {number} height
 * @returns {d3.Selection}
 */
function addCanvas(figure, height) {
  return figure.insert("svg", "figcaption").attr({
    viewBox: `0 0 ${widthOf(figure)} ${height}`,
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
  const [from, to] = scale.range();
  const most = Math.max(Math.floor(from < to ? (to - from) / 70 : (from - to) / 28), 3);
  const thinned = (all) => all.filter((_, index) => index % Math.ceil(all.length / most) === 0);
  if (!scale.base || (maximum / minimum < 9 && unit !== "bytes")) {
    return thinned(d3.scale.linear().domain([minimum, maximum]).ticks(Math.min(most, 6)));
  }
  const base = unit === "bytes" ? 2 : 10;
  const factors = base === 10 && maximum / minimum < 2000 ? [1, 2, 5] : [1];
  const ticks = d3.range(-12, 45)
    .flatMap((power) => factors.map((factor) => factor * base ** power))
    .filter((tick) => tick >= minimum && tick <= maximum);
  return thinned(ticks);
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
