// Stores each kind of chart in a Page, as the JSON that its script draws.

#include <fmt/core.h>

#include <cmath>

#include "analysis/metrics/metric_text.h"
#include "analysis/report/export/json.h"
#include "analysis/report/html/link_map.h"
#include "analysis/report/html/page.h"

namespace crosstalk::analysis {
namespace {

// Charts' values are rounded to keep the page small.
double round_to_four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }
double round_to_micros(double seconds) { return std::round(seconds * 1e6) / 1e6; }

Json axis_json(const LineChart::Axis& axis) {
  return {{"title", axis.title},
          {"unit", name_of(axis.unit)},
          {"log", axis.logarithmic},
          {"labels", axis.labels}};
}

Json line_json(const LineChart::Line& line) {
  Json points = Json::array();
  for (const auto& [x, y, interval] : line.points) {
    points.push_back(interval ? Json::array({x, y, interval->low, interval->high})
                              : Json::array({x, round_to_four_digits(y)}));
  }
  return {{"name", line.name}, {"points", points}};
}

// The value, the ends of its interval, and all of that as text.
Json ratio_json(const Metric& ratio) {
  const double value = ratio.value.value_or(1);
  const Interval interval = ratio.interval.value_or(Interval{value, value});
  return {{"value", value},
          {"low", interval.low},
          {"high", interval.high},
          {"text", slowdown_text(ratio)}};
}

}  // namespace

void Page::chart(const LineChart& lines) {
  Json json{{"x", axis_json(lines.x)},
            {"y", axis_json(lines.y)},
            {"steps", lines.steps},
            {"lines", Json::array()},
            {"rules", Json::array()}};
  for (const LineChart::Line& line : lines.lines) {
    if (!line.points.empty()) {
      json["lines"].push_back(line_json(line));
    }
  }
  for (const auto& [name, at, vertical] : lines.rules) {
    json["rules"].push_back({{"name", name}, {"at", at}, {"vertical", vertical}});
  }
  if (!json["lines"].empty()) {
    figure("lines", lines.caption, compact_json(json));
  }
}

void Page::chart(const HeatMap& map) {
  Json json{{"unit", name_of(map.unit)}, {"good", map.good},       {"bad", map.bad},
            {"rows", map.rows},          {"columns", map.columns}, {"cells", Json::array()}};
  for (const auto& [row, column, value, failed, is_lower_bound] : map.cells) {
    json["cells"].push_back(
        Json::array({row, column, round_to_four_digits(value), failed ? 1 : 0}));
    if (is_lower_bound) {
      json["cells"].back().push_back(1);
    }
  }
  if (!map.cells.empty()) {
    figure("heat", map.caption, compact_json(json));
  }
}

void Page::chart(const TimelineChart& timeline) {
  Json json{{"phases", Json::array()}, {"tracks", Json::array()}, {"bursts", Json::array()}};
  for (const TimelineChart::Mark& burst : timeline.bursts) {
    json["bursts"].push_back(
        Json::array({round_to_micros(burst.begin), round_to_micros(burst.end)}));
  }
  for (const auto& [name, begin, end] : timeline.phases) {
    json["phases"].push_back(Json::array({round_to_micros(begin), round_to_micros(end), name}));
  }
  for (const TimelineChart::Track& track : timeline.tracks) {
    Json marks = Json::array();
    for (const auto& [begin, end, value] : track.marks) {
      marks.push_back(
          Json::array({round_to_micros(begin), round_to_micros(end), round_to_four_digits(value)}));
    }
    if (!marks.empty()) {
      json["tracks"].push_back({{"name", track.name},
                                {"unit", name_of(track.unit)},
                                {"ofBursts", track.is_of_bursts},
                                {"marks", std::move(marks)}});
    }
  }
  if (!json["tracks"].empty()) {
    figure("timeline", timeline.caption, compact_json(json));
  }
}

void Page::chart(const ChangeChart& changes) {
  Json json{{"margin", changes.margin}, {"rows", Json::array()}};
  for (const auto& [name, ratio, verdict] : changes.rows) {
    json["rows"].push_back({{"name", name}, {"ratio", ratio_json(ratio)}, {"verdict", verdict}});
  }
  if (!changes.rows.empty()) {
    figure("changes", changes.caption, compact_json(json));
  }
}

void Page::chart(const ScatterChart& scatter) {
  Json json{{"x", scatter.x_title}, {"y", scatter.y_title}, {"points", Json::array()}};
  for (const auto& [name, x, y, is_marked] : scatter.points) {
    json["points"].push_back(
        {{"name", name}, {"x", ratio_json(x)}, {"y", ratio_json(y)}, {"marked", is_marked}});
  }
  if (!scatter.points.empty()) {
    figure("scatter", scatter.caption, compact_json(json));
  }
}

void Page::chart(const FabricLoad& load, bool is_wiring_known) {
  Json links = Json::array();
  for (const LinkLoad& link : load.links) {
    links.push_back(Json::array(
        {link.lower, is_wiring_known ? link.upper : "wiring unknown", link.of_nic ? 1 : 0,
         round_to_four_digits(link.up / 1e9), round_to_four_digits(link.down / 1e9),
         round_to_four_digits(link.capacity.value_or(BitRate{}).per_second / 1e9)}));
  }
  const std::string caption = fmt::format(
      "{}: the links' load in the slowest round (round {}). A thicker, redder line is a fuller "
      "link. The labels give the load towards the spines (↑) and towards the hosts (↓). {}",
      load.phase, load.round + 1,
      load.counted
          ? "The switches counted these bytes."
          : "No switch counted these bytes, so they are calculated from the workloads' payload. "
            "Between switches they include only RDMA collectives whose flows were traced.");
  figure("fabric",
         is_wiring_known
             ? caption
             : caption + " The switches between the hosts are unknown, and there may be several.",
         compact_json(Json{{"links", links}}));
}

void Page::chart(const FabricResults& fabric) {
  if (!fabric.links.empty()) {
    figure(
        "links",
        "Every known link, with its verdict. Values are shares of the ceiling. Where the wiring "
        "is too large to draw, each row is a leaf, with the worst first, and each cell is a link.",
        link_map_json(fabric));
  }
}

}  // namespace crosstalk::analysis
