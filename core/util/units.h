#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/util/clock.h"

// Sizes, rates and durations: their types, and how they are parsed from and formatted for users.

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

// Each parser throws an Error that shows how to write the value. A size or duration may be zero,
// and the caller decides whether that is valid. A rate must be above zero.
Bytes parse_size(std::string_view text);
Nanos parse_duration(std::string_view text);
BitRate parse_rate(std::string_view text);
// Parses "0.5" or "50%". The value must be above zero and at most 1.
double parse_share(std::string_view text);

// Parses "4" or "4x". The value must be from 1 to 1000.
double parse_factor(std::string_view text);
// Parses "500", "0.5", "350M" or "7B". The value must be above zero.
double parse_number(std::string_view text);

// These format measurements to three significant digits. Trailing zeros are kept, so that columns
// line up.
std::string format_time(Nanos time);
std::string format_rate(BitRate rate);
std::string format_significant(double value);
// Returns a whole percentage such as "42%", or one decimal such as "0.3%" below 1%.
std::string format_share(double share);

// These format settings, which are mostly round numbers, such as "32 MiB" or "500 ms".
std::string format_size(Bytes size);
std::string format_duration(Nanos duration);

}  // namespace crosstalk
