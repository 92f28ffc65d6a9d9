#include "analysis/quantity.h"

#include <fmt/core.h>

namespace crosstalk::analysis {

std::string quantity_text(double value, Unit unit) {
  switch (unit) {
    case Unit::count:
      return fmt::format("{:.0f}", value);
    case Unit::micros:
      return format_time(from_seconds(value / 1e6));
    case Unit::gigabits:
      return format_rate({value * 1e9});
    case Unit::gigabytes:
      return format_rate({value * 8e9});
    case Unit::bytes:
      return format_size(static_cast<Bytes>(value));
    case Unit::share:
      return value > 0 ? format_share(value) : fmt::format("{:.0f}%", value * 100);
    case Unit::ratio:
      return format_significant(value) + "×";
    case Unit::number:
      break;
  }
  return fmt::format("{:.6g}", value);
}

std::string cell(const Figure& figure, Unit unit) {
  if (!figure.value) {
    return "-";
  }
  constexpr std::array kMarks{"", "≥", "≤"};
  return kMarks.at(static_cast<std::size_t>(figure.bound)) + quantity_text(*figure.value, unit);
}

std::string interval_cell(const Figure& figure, std::string_view between) {
  if (!figure.interval) {
    return "-";
  }
  const std::string low = format_significant(figure.interval->low);
  if (figure.bound != Figure::Bound::exact) {
    return "≥" + low;
  }
  return fmt::format("{}{}{}", low, between, format_significant(figure.interval->high));
}

std::string slowdown_text(const Figure& slowdown) {
  return cell(slowdown, Unit::ratio) +
         (slowdown.interval ? fmt::format(" ({})", interval_cell(slowdown, "-")) : "");
}

}  // namespace crosstalk::analysis
