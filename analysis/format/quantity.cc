#include "analysis/format/quantity.h"

#include <fmt/core.h>

#include "core/util/units.h"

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
    case Unit::flag:
      return value != 0 ? "true" : "false";
    case Unit::number:
      break;
  }
  return fmt::format("{:.6g}", value);
}

}  // namespace crosstalk::analysis
