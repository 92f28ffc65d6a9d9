#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/results/traces.h"

namespace crosstalk::counters {

// One counter's value, as its device keeps it.
struct Reading {
  CounterId id;
  std::string name;
  std::string peer;
  std::uint64_t value = 0;
  std::int64_t scale = 1;  // To the meaning's unit.
  int bits = 64;           // Where it wraps.
};

// Counters that are read, and renewed, together.
struct Source {
  std::string name;              // For warnings.
  std::optional<Nanos> refresh;  // Unset: it must be learnt by watching.
  // Throws an Error if it cannot. One that may wait gives up as soon as it is told to stop.
  std::function<std::vector<Reading>(const std::stop_token&)> read;
};

}  // namespace crosstalk::counters
