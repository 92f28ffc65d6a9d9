#include "core/util/units.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

struct Quantity {
  double number;
  std::string_view unit;
};

// The maximum for any parsed value. The sum of a few such values still fits in 64 bits.
constexpr double kMaxValue = 1e18;

constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", 0x1p10},
                                                 {"kib", 0x1p10},
                                                 {"kb", 1e3},
                                                 {"m", 0x1p20},
                                                 {"mib", 0x1p20},
                                                 {"mb", 1e6},
                                                 {"g", 0x1p30},
                                                 {"gib", 0x1p30},
                                                 {"gb", 1e9},
                                                 {"t", 0x1p40},
                                                 {"tib", 0x1p40},
                                                 {"tb", 1e12}});
constexpr auto kTimeUnits = std::to_array<Unit>({{"ns", 1},
                                                 {"us", 1e3},
                                                 {"µs", 1e3},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"sec", 1e9},
                                                 {"m", 60e9},
                                                 {"min", 60e9},
                                                 {"h", 3600e9}});
constexpr auto kRatePrefixes =
    std::to_array<Unit>({{"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12}});
constexpr auto kBitSuffixes = std::to_array<Unit>({{"", 1},
                                                   {"b/s", 1},
                                                   {"bps", 1},
                                                   {"bit", 1},
                                                   {"bit/s", 1},
                                                   {"bits/s", 1},
                                                   {"bits/sec", 1},
                                                   {"bit/sec", 1},
                                                   {"b/sec", 1},
                                                   {"be", 1},
                                                   {"b", 1}});

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  const char* const last = text.data() + text.size();
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), last, number);
  if (error != std::errc{} || !std::isfinite(number) || number < 0) {
    return std::nullopt;
  }
  return Quantity{number, trim({rest, last})};
}

std::optional<double> scale_of(std::string_view name, std::span<const Unit> units) {
  const std::string lowered = lowercase(name);
  for (const Unit& unit : units) {
    if (unit.name == lowered) {
      return unit.scale;
    }
  }
  return std::nullopt;
}

double within_range(double value, std::string_view text) {
  if (value > kMaxValue) {
    fail("{} is too large; check the unit", quote(text));
  }
  return value;
}

// Returns the largest unit in which `value` rounds to at least 1. `units` must be in ascending
// order.
const Unit& fitting_unit(double value, std::span<const Unit> units) {
  const Unit* best = &units.front();
  for (const Unit& unit : units) {
    if (std::abs(value) >= unit.scale * 0.9995) {
      best = &unit;
    }
  }
  return *best;
}

constexpr auto kShownTimes = std::to_array<Unit>({{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});

}  // namespace

Bytes parse_size(std::string_view text) {
  const auto quantity = split_quantity(text);
  const auto scale = quantity ? scale_of(quantity->unit, kSizeUnits) : std::nullopt;
  if (!quantity || !scale) {
    fail("{} is not a size; write it like 512KiB, 32MiB or 1.5GiB", quote(text));
  }
  if (quantity->unit.ends_with('b') && !lowercase(quantity->unit).ends_with("ib")) {
    fail("{} could be bits or bytes; sizes are bytes, so write it like 32MB or 32MiB", quote(text));
  }
  return static_cast<Bytes>(std::round(within_range(quantity->number * *scale, text)));
}

Nanos parse_duration(std::string_view text) {
  const auto quantity = split_quantity(text);
  if (quantity && quantity->unit.empty()) {
    if (quantity->number == 0) {
      return Nanos::zero();
    }
    fail(R"({0} has no unit; write "{0}s" or "{0}ms")", trim(text));
  }
  const auto scale = quantity ? scale_of(quantity->unit, kTimeUnits) : std::nullopt;
  if (!quantity || !scale) {
    fail("{} is not a duration; write it like 500ms, 10s or 2min", quote(text));
  }
  return Nanos{std::llround(within_range(quantity->number * *scale, text))};
}

BitRate parse_rate(std::string_view text) {
  const auto quantity = split_quantity(text);
  if (quantity && quantity->number > 0 && quantity->unit.empty()) {
    fail(R"({0} has no unit; write "{0}Gb/s" or "{0}Mb/s")", trim(text));
  }
  if (quantity && quantity->number > 0) {
    const auto prefix = scale_of(quantity->unit.substr(0, 1), kRatePrefixes);
    const std::string_view suffix = quantity->unit.substr(1);
    const bool in_bytes = suffix == "B/s" || suffix == "Bps" || suffix == "B/sec";
    const auto bits = in_bytes ? 8 : scale_of(suffix, kBitSuffixes);
    if (prefix && bits == 1 && suffix.starts_with('B') && !lowercase(suffix).starts_with("bit")) {
      fail("{0} could be bits or bytes a second; write {1:g}{2}b/s or {1:g}{2}B/s", quote(text),
           quantity->number, quantity->unit.front());
    }
    if (prefix && bits) {
      return {within_range(quantity->number * *prefix * *bits, text)};
    }
  }
  fail("{} is not a rate above zero; write it like 400G, 100Gb/s or 20Mbit/s", quote(text));
}

std::string format_significant(double value) {
  const double size = std::abs(value);
  if (size >= 99.95) {
    return fmt::format("{:.0f}", value);
  }
  return fmt::format("{:.{}f}", value, size >= 9.995 ? 1 : 2);
}

std::string format_time(Nanos time) {
  const auto count = static_cast<double>(time.count());
  const Unit& unit = fitting_unit(count, kShownTimes);
  return fmt::format("{} {}", format_significant(count / unit.scale), unit.name);
}

std::string format_rate(BitRate rate) {
  constexpr auto kShown = std::to_array<Unit>(
      {{"b/s", 1}, {"kb/s", 1e3}, {"Mb/s", 1e6}, {"Gb/s", 1e9}, {"Tb/s", 1e12}});
  const Unit& unit = fitting_unit(rate.per_second, kShown);
  return fmt::format("{} {}", format_significant(rate.per_second / unit.scale), unit.name);
}

std::string format_size(Bytes size) {
  constexpr auto kShown = std::to_array<Unit>(
      {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}});
  constexpr auto kDecimal =
      std::to_array<Unit>({{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}});
  const auto count = static_cast<double>(size);
  // A round decimal size, such as 5kB or 30GB, is shown in decimal units.
  const Unit& decimal = fitting_unit(count, kDecimal);
  const Unit& binary = fitting_unit(count, kShown);
  const auto divides = [&](const Unit& each) { return size % static_cast<Bytes>(each.scale) == 0; };
  const Unit& unit = divides(decimal) && !divides(binary) ? decimal : binary;
  return fmt::format("{:.4g} {}", count / unit.scale, unit.name);
}

std::string format_duration(Nanos duration) {
  constexpr auto kLong = std::to_array<Unit>({{"min", 60e9}, {"h", 3600e9}});
  const auto count = static_cast<double>(duration.count());
  const Unit& unit = duration >= 2min ? fitting_unit(count, kLong)
                                      : fitting_unit(count == 0 ? 1e9 : count, kShownTimes);
  return fmt::format("{:.3g} {}", count / unit.scale, unit.name);
}

double parse_share(std::string_view text) {
  const Quantity quantity = split_quantity(text).value_or(Quantity{});
  const double share = quantity.number / (quantity.unit == "%" ? 100 : 1);
  if (share <= 0 || share > 1 || (!quantity.unit.empty() && quantity.unit != "%")) {
    fail(R"({} is not a share; write one above 0 and up to 1, such as 0.5 or "50%")", quote(text));
  }
  return share;
}

double parse_factor(std::string_view text) {
  constexpr auto kSuffixes = std::to_array<Unit>({{"", 1}, {"x", 1}, {"×", 1}});
  constexpr double kMaxFactor = 1000;
  const Quantity quantity = split_quantity(text).value_or(Quantity{});
  if (quantity.number < 1 || quantity.number > kMaxFactor || !scale_of(quantity.unit, kSuffixes)) {
    fail(R"({} is not a factor from 1 to {}; write one such as 4 or "2.5x")", quote(text),
         kMaxFactor);
  }
  return quantity.number;
}

double parse_number(std::string_view text) {
  constexpr auto kSuffixes =
      std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"g", 1e9}, {"t", 1e12}});
  const Quantity quantity = split_quantity(text).value_or(Quantity{});
  const auto scale = scale_of(quantity.unit, kSuffixes);
  if (quantity.number == 0 || !scale) {
    fail(R"({} is not a number above zero; write one such as 500, "350M" or "7B")", quote(text));
  }
  return within_range(quantity.number * *scale, text);
}

std::string format_share(double share) {
  constexpr double kMinShown = 0.0005;
  if (share > 0 && share < kMinShown) {
    return "<0.1%";
  }
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.01 ? 1 : 0);
}

}  // namespace crosstalk
