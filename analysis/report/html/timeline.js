// Draws the samples of a run over time, with controls to zoom. charts.js calls drawTimeline.
/* global COLOURS, FORMATS, addAxis, addCanvas, addText, nearest, scaleFor, shortened, showOnHover,
   widthOf */
/* exported drawTimeline */
"use strict";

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
  const lengthOf = ([begin, end]) => Math.max(x(end) - x(begin), 1.5);
  const band = (span, top) => `M${x(span[0])},${top}h${lengthOf(span)}V${bottom}H${x(span[0])}z`;

  const bursts = visible(chart.bursts).map((span) => band(span, topOf(0)));
  plot.append("path").attr({ class: "bursts", d: bursts.join("") });
  visible(chart.phases).forEach((phase, index, shown) => {
    const next = shown[index + 1];
    plot.append("rect").attr({ x: x(phase[0]), width: lengthOf(phase), height: 20 })
      .attr("class", "phase");
    const maxLetters = Math.floor((x(next ? next[0] : to) - x(phase[0]) - 4) / 6.5);
    if (maxLetters >= 5) {
      const name = phase[2].length > maxLetters ? phase[2].replace(/ alone$/, "") : phase[2];
      addText(plot, shortened(name, maxLetters), x(phase[0]) + 2, 10);
    }
  });
  const ticks = Math.round((right - left) / 105);
  const seconds = d3.svg.axis().scale(x).ticks(ticks).tickSize(topOf(0) - bottom).tickPadding(6)
    .tickFormat((at) => `${x.tickFormat(ticks)(at)} s`);
  plot.append("g").attr({ class: "axis time", transform: `translate(0,${bottom})` }).call(seconds);

  chart.tracks.forEach((track, index) => {
    const marks = visible(track.marks);
    const values = (marks.length > 0 ? marks : track.marks).map((mark) => mark[2]);
    const y = scaleFor(values, false, [topOf(index + 1) - 6, topOf(index) + 24]);
    track.y = y;
    addAxis(plot, y, track.unit, "left", left, right - left, y.ticks(3));
    const dashes = marks.map((mark) => `M${x(mark[0])},${y(mark[2])}h${lengthOf(mark)}`);
    plot.append("path").attr({ class: "marks", d: dashes.join(""), "stroke-width": 2.5 })
      .attr("stroke", COLOURS[track.ofBursts ? 1 : 0]);
    addText(plot, shortened(track.name, Math.floor(right / 7)), 2, topOf(index) + 11)
      .attr("font-weight", "bold");
  });
}

/**
 * Describes the sample nearest to a point, and the phase and any burst at its time.
 * @param {Object} chart
 * @param {d3.Scale} x
 * @param {number} across
 * @param {number} down
 * @returns {string}
 */
function timelineText(chart, x, across, down) {
  const at = x.invert(across);
  const covers = ([begin, end]) => begin <= at && at <= end;
  const samples = chart.tracks.flatMap((track) => track.marks.map((mark) => ({ track, mark })));
  const sample = nearest(samples, ({ track, mark }) => Math.hypot(
    Math.max(x(mark[0]) - across, across - x(mark[1]), 0), track.y(mark[2]) - down,
  ));
  return [
    sample && `${sample.track.name}: ${FORMATS[sample.track.unit](sample.mark[2])}`,
    `At ${(sample ? sample.mark[0] : at).toFixed(3)} s`,
    (chart.phases.find(covers) || [])[2],
    chart.bursts.some(covers) && "A burst is in flight",
  ].filter(Boolean).join("\n");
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
  const controls = figure.insert("div", "figcaption").attr("class", "controls");
  const svg = addCanvas(figure, bottom + 24);
  const plot = svg.append("g");
  const spans = chart.tracks.flatMap((track) => track.marks).concat(chart.phases);
  const wholeRun = [d3.min(spans, (span) => span[0]), d3.max(spans, (span) => span[1])];
  const x = d3.scale.linear().range([60, widthOf(figure) - 24]).clamp(true);

  let phasesShown = 0;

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
  controls.append("button").text("Next phase").on("click", () => {
    const [begin, end] = chart.phases[phasesShown % chart.phases.length];
    phasesShown += 1;
    show(begin - (end - begin) / 20, end + (end - begin) / 5);
  });
  controls.append("button").text("Slowest sample").on("click", () => {
    const [begin, end] = chart.tracks[0].marks
      .reduce((one, other) => (other[2] > one[2] ? other : one));
    show(begin - 4 * (end - begin), end + 4 * (end - begin));
  });
  controls.append("button").text("Whole run").on("click", () => show(...wholeRun));
  controls.append("span").attr("class", "readout").text("Or drag across the chart to zoom.");
  show(...wholeRun);

  const overlay = svg.append("g").attr("class", "brush");
  const brush = d3.svg.brush().x(x).on("brushend", () => {
    if (!brush.empty()) {
      show(...brush.extent());
    }
    overlay.call(brush.clear());
  });
  showOnHover(svg, (across, down) => timelineText(chart, x, across, down));
  overlay.call(brush).selectAll("rect").attr({ y: topOf(0), height: bottom - topOf(0) });
}
