#include "analysis/metrics/metric_text.h"

#include <fmt/core.h>

namespace crosstalk::analysis {

std::string cell(const Metric& metric, Unit unit) {
  if (!metric.value) {
    return "-";
  }
  constexpr std::array kMarks{"", "≥", "≤"};
  return kMarks.at(static_cast<std::size_t>(metric.bound)) + quantity_text(*metric.value, unit);
}

std::string interval_cell(const Metric& metric, std::string_view between) {
  if (!metric.interval) {
    return "-";
  }
  const std::string low = format_significant(metric.interval->low);
  if (metric.bound != Metric::Bound::exact) {
    return "≥" + low;
  }
  return fmt::format("{}{}{}", low, between, format_significant(metric.interval->high));
}

std::string slowdown_text(const Metric& slowdown) {
  return cell(slowdown, Unit::ratio) +
         (slowdown.interval ? fmt::format(" ({})", interval_cell(slowdown, "-")) : "");
}

}  // namespace crosstalk::analysis
