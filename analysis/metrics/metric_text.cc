#include "analysis/metrics/metric_text.h"

#include <fmt/core.h>

#include <array>

#include "core/util/units.h"

namespace crosstalk::analysis {
namespace {

const char* bound_mark(Metric::Bound bound) {
  constexpr std::array kMarks{"", "≥", "≤"};
  return kMarks.at(static_cast<std::size_t>(bound));
}

std::string exact_text(double value, Unit unit) {
  return unit == Unit::share ? fmt::format("{:.9g}%", 100 * value)
                             : fmt::format("{:.12g} {}", value, name_of(unit));
}

// Whether the unit's text shows another number than the check does, such as "50.0 ms" for 50000.
bool is_rescaled(Unit unit) {
  return unit == Unit::micros || unit == Unit::gigabits || unit == Unit::gigabytes ||
         unit == Unit::bytes || unit == Unit::share;
}

std::string check_quantity_text(double value, Unit unit) {
  // A limit can be any number, but times and sizes are formatted through 64-bit integers.
  constexpr double kMaxScaled = 1e15;
  if (is_rescaled(unit) && unit != Unit::share && (value < 0 || value > kMaxScaled)) {
    return exact_text(value, unit);
  }
  // Tables show this unit in bits per second, but a check is written in GB/s.
  return unit == Unit::gigabytes ? fmt::format("{:.4g} GB/s", value) : quantity_text(value, unit);
}

}  // namespace

std::string cell(const Metric& metric, Unit unit) {
  if (!metric.value) {
    return "-";
  }
  return bound_mark(metric.bound) + quantity_text(*metric.value, unit);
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

std::string checked_value_text(const Metric& metric) {
  if (!metric.value) {
    return "-";
  }
  const Unit unit = metric.unit;
  std::string value = check_quantity_text(*metric.value, unit);
  std::string limit;
  if (metric.limit && is_rescaled(unit)) {
    limit = check_quantity_text(*metric.limit, unit);
    // Rounding must not make a value that misses its limit look equal to it.
    if (limit == value && *metric.limit != *metric.value) {
      value = exact_text(*metric.value, unit);
      limit = exact_text(*metric.limit, unit);
    }
  }
  std::string text = bound_mark(metric.bound) + value;
  if (metric.interval && unit == Unit::ratio) {
    text += ", interval " + interval_cell(metric, " to ");
  } else if (metric.interval) {
    const std::string low = check_quantity_text(metric.interval->low, unit);
    text += metric.bound == Metric::Bound::exact
                ? fmt::format(", interval {} to {}", low,
                              check_quantity_text(metric.interval->high, unit))
                : ", interval ≥" + low;
  }
  return limit.empty() ? text : fmt::format("{}, limit {}", text, limit);
}

}  // namespace crosstalk::analysis
