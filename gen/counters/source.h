#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/results/traces.h"

// The common interface to everything that has counters: NICs, RDMA devices, DPDK and switches. A
// Sampler reads the sources.

namespace crosstalk::counters {

// One counter's raw value, as its device reports it.
struct Reading {
  CounterId id;
  std::string name;  // The vendor's name for the counter.
  std::string peer;  // What the port is cabled to, if that is known.
  std::uint64_t value = 0;
  std::int64_t scale = 1;          // The factor that converts `value` to the counter kind's unit.
  int bits = 64;                   // The counter's width, at which it wraps.
  std::optional<Nanos> refresh;    // Its update interval, if that differs from its source's.
  std::optional<Nanos> timestamp;  // When it was sampled, on the source's own clock.
};

// A group of counters that are read and updated together.
struct Source {
  std::string name;  // Warnings use this name.
  // The update interval. If unset, it is learned from the reads.
  std::optional<Nanos> refresh;
  // Throws an Error on failure. A read that can block must return as soon as a stop is requested.
  std::function<std::vector<Reading>(const std::stop_token&)> read;
  // If set, it describes what the reads so far have lacked.
  std::function<std::vector<std::string>()> warnings;
};

}  // namespace crosstalk::counters
