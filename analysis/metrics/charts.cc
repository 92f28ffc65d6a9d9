#include "analysis/metrics/charts.h"

#include <algorithm>

namespace crosstalk::analysis {

void HeatMap::add(const std::string& row, const std::string& column, double value, bool failed) {
  const auto index_in = [](std::vector<std::string>& names, const std::string& name) {
    const std::size_t index = std::ranges::find(names, name) - names.begin();
    names.resize(std::max(names.size(), index + 1), name);
    return index;
  };
  cells.push_back({index_in(rows, row), index_in(columns, column), value, failed});
}

LineChart tail_chart(const std::string& workload, std::vector<LineChart::Line> lines) {
  return {.caption = workload +
                     ": the share of samples that took at least each time. Further right "
                     "is slower, and the slowest samples are at the bottom.",
          .x = {"time", Unit::micros, true},
          .y = {"samples at least this slow", Unit::share, true},
          .lines = std::move(lines),
          .rules = {{"p50", 0.5}, {"p99", 0.01}},
          .steps = true};
}

LineChart::Line tail_line(std::string name, const PhaseDistribution& distribution) {
  LineChart::Line line{std::move(name)};
  for (const auto& [micros, share] : distribution.tail) {
    line.points.push_back({micros, share});
  }
  return line;
}

}  // namespace crosstalk::analysis
