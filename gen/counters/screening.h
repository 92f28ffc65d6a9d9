#pragma once

#include <span>

#include "core/util/units.h"
#include "gen/counters/source.h"

// Decides which readings of one port to believe. Exporters answer with zeros while they restart, or
// with old values from a cache, and devices are reset. Taken at face value, any of these would add
// a counter's whole history to a phase.
//
// A port's counters are judged together, because a wrong answer may be plain in only one of them.

namespace crosstalk::counters {

// Consecutive answers of a source, by number, in which a counter had one value.
struct ValueRun {
  std::size_t first = 0;
  std::size_t last = 0;
  std::uint64_t value = 0;

  bool is_single() const { return first == last; }
};

// One counter's readings through a phase, as its device gave them.
struct RawCounter {
  CounterKind counter_kind = CounterKind::bytes_sent;
  std::int64_t scale = 1;
  int bits = 64;
  std::optional<std::uint64_t> earlier;  // Its last accepted value in the phase before.
  std::vector<ValueRun> runs;
};

struct ScreenedCounter {
  // Each value is the rise since the first, in the meaning's unit; or a gauge's own value.
  std::vector<ValueRun> runs;
  std::optional<std::uint64_t> last_raw;
  Gap gap = Gap::none;
};

struct ScreeningLimits {
  std::span<const Nanos> times;  // Of each answer.
  Nanos slack{};                 // How old a sound reading may be.
  std::optional<BitRate> link;   // Used if the port has no gauge of its speed.
};

// The results are in the order of `counters`.
std::vector<ScreenedCounter> screen_port(std::span<const RawCounter* const> counters,
                                         const ScreeningLimits& limits);

}  // namespace crosstalk::counters
