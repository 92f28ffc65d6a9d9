#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/util/clock.h"

namespace crosstalk {

using Bytes = std::uint64_t;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;

struct BitRate {
  double per_second = 0;
  auto operator<=>(const BitRate&) const = default;
};

constexpr BitRate rate_for(Bytes size, Nanos time) {
  return {8 * static_cast<double>(size) / to_seconds(time)};
}
constexpr double bytes_in(Nanos time, BitRate rate) {
  return rate.per_second / 8 * to_seconds(time);
}
constexpr double seconds_for(Bytes size, BitRate rate) {
  return 8 * static_cast<double>(size) / rate.per_second;
}

template <typename T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

// Each throws an Error that shows how to write the value. Zero is left for the caller to judge,
// except as a rate.
Bytes parse_size(std::string_view text);
Nanos parse_duration(std::string_view text);
BitRate parse_rate(std::string_view text);
// "0.5" or "50%": above zero, and at most 1.
double parse_share(std::string_view text);

// "4" or "4x": at least 1.
double parse_factor(std::string_view text);
// "500", "0.5", "350M" or "7B": above zero.
double parse_number(std::string_view text);

// Three significant digits and a unit, for people. Trailing zeros stay, so that columns line up.
std::string format_time(Nanos time);
std::string format_rate(BitRate rate);
std::string format_significant(double value);
// "42%", and "0.3%" where that would be 0%.
std::string format_share(double share);

// For settings, which are mostly round: "32 MiB", "500 ms".
std::string format_size(Bytes size);
std::string format_duration(Nanos duration);

}  // namespace crosstalk
