#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// The units of metrics, and how a value in each unit is shown to people.

namespace crosstalk::analysis {

// `gigabits` and `gigabytes` are per second. A `share` is a fraction of 1, and a `flag` is 0 or 1.
enum class Unit : std::uint8_t {
  number,
  count,
  micros,
  gigabits,
  gigabytes,
  bytes,
  share,
  ratio,
  flag
};
// The names in JSON and CSV, in the order of the enumerators.
inline constexpr auto kUnitNames = std::to_array<std::string_view>(
    {"number", "count", "us", "Gbps", "GBps", "bytes", "share", "ratio", "flag"});

constexpr std::string_view name_of(Unit unit) {
  return kUnitNames.at(static_cast<std::size_t>(unit));
}

// Returns text such as "41.5 ms" or "2.21×". Rates are always shown in bits per second.
std::string quantity_text(double value, Unit unit);
}  // namespace crosstalk::analysis
