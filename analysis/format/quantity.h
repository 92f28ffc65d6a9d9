#pragma once

#include <array>
#include <string>

#include "analysis/figures.h"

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
// "≥1.20 s"; or "-".
std::string cell(const Figure& figure, Unit unit);
// "1.95 to 2.31", where `between` is " to ".
std::string interval_cell(const Figure& figure, std::string_view between);
// "2.12× (1.95-2.31)".
std::string slowdown_text(const Figure& slowdown);

}  // namespace crosstalk::analysis
