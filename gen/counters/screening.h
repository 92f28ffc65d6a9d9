#pragma once

#include <span>

#include "core/util/units.h"
#include "gen/counters/source.h"

// Removes invalid values from one port's counters. Exporters serve zeros while they restart, or
// stale values from a cache, and devices are reset. Taken at face value, any of these would add a
// counter's whole history to a phase. Screening has three steps:
//
// - It finds temporary errors: a dip that recovers, a spike that falls back, or an impossible last
//   value. Such a read is dropped for all of the port's counters, because a bad response may be
//   obvious in only one of them.
// - It finds lasting changes: a fall that is not a wrap is a reset, and a rise faster than the link
//   or the clock allows is a jump.
// - It adds up the rises between the remaining reads, undoing wraps and skipping jumps. A reset, a
//   jump or missing first reads set a Gap, which makes the total a lower bound.

namespace crosstalk::counters {

// A run of consecutive reads in which a counter had the same value. `first` and `last` are the
// indices of those reads.
struct ValueRun {
  std::size_t first = 0;
  std::size_t last = 0;
  std::uint64_t value = 0;

  bool is_single() const { return first == last; }
};

// One counter's values during a phase, as its device reported them.
struct RawCounter {
  CounterKind counter_kind = CounterKind::bytes_sent;
  std::int64_t scale = 1;
  int bits = 64;
  std::optional<std::uint64_t> previous_phase_value;  // The last one that was accepted.
  std::vector<ValueRun> runs;
};

struct ScreenedCounter {
  // Each value is the rise since the first read, in the counter kind's unit. A gauge keeps its
  // value.
  std::vector<ValueRun> runs;
  // The last accepted value, as the device reported it.
  std::optional<std::uint64_t> last_raw;
  Gap gap = Gap::none;
};

struct ScreeningLimits {
  std::span<const Nanos> times;  // The time of each read.
  Nanos slack{};                 // How old a valid value may be.
  std::optional<BitRate> link;   // Used if the port does not report its speed.
};

// The results are in the order of `counters`.
std::vector<ScreenedCounter> screen_port(std::span<const RawCounter* const> counters,
                                         const ScreeningLimits& limits);

}  // namespace crosstalk::counters
