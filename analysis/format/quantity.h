#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// Figures as people read them.

namespace crosstalk::analysis {

enum class Unit : std::uint8_t { number, count, micros, gigabits, gigabytes, bytes, share, ratio };
inline constexpr auto kUnitNames = std::to_array<std::string_view>(
    {"number", "count", "us", "Gbps", "GBps", "bytes", "share", "ratio"});

constexpr std::string_view name_of(Unit unit) {
  return kUnitNames.at(static_cast<std::size_t>(unit));
}

// Rates are shown in bits, whatever their unit.
std::string quantity_text(double value, Unit unit);
}  // namespace crosstalk::analysis
