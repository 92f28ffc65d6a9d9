#include "analysis/metrics/charts.h"

namespace crosstalk::analysis {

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
