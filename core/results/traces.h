#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/counter_kind.h"
#include "core/plan/dscp.h"
#include "core/util/clock.h"

// Time series of NIC and switch counters during a phase. Each vendor's counter names are mapped to
// a common CounterKind.

namespace crosstalk {

// The priority of a counter that covers the whole port. For pause counters it means IEEE 802.3x
// pauses, which stop every priority.
inline constexpr int kWholePort = -1;

// A counter with the name and raw value that its driver reports.
struct NamedCount {
  std::string name;
  std::uint64_t value = 0;
};

struct PortId {
  bool on_switch = false;
  std::string device;  // A host or a switch.
  std::string name;

  std::string text() const { return device + "/" + name; }
  auto operator<=>(const PortId&) const = default;
};

struct CounterId {
  PortId port;
  CounterKind counter_kind = CounterKind::bytes_sent;
  int priority = kWholePort;

  auto operator<=>(const CounterId&) const = default;
};

struct TracePoint {
  Nanos at{};              // Relative to the beginning of the measured time.
  std::int64_t value = 0;  // The increase since the first point or, for a gauge, its current value.

  bool operator==(const TracePoint&) const = default;
};

// The reason why a counter may have increased by more than its trace shows. run.db stores these
// numbers, so they must not change.
enum class Gap : std::uint8_t {
  none = 0,
  reset = 1,
  impossible_reading = 2,
  late_start = 3,
  early_end = 4,
};

// One counter's values in one phase. A trace with no points means that a switch reported no
// counters.
struct CounterTrace {
  CounterId id;
  std::string name;              // The vendor's name for the counter.
  std::string peer;              // What the switch port is cabled to, if known.
  std::optional<Nanos> refresh;  // How often the device updates the counter, if known.
  Gap gap = Gap::none;
  // Where consecutive values are equal, only the first and last are kept.
  std::vector<TracePoint> points;
};

// How much a counter rose in its whole trace, which must have points.
inline double rise_of(const CounterTrace& trace) {
  return static_cast<double>(trace.points.back().value - trace.points.front().value);
}

// The traces and warnings that were collected during one phase.
struct SampledCounters {
  std::vector<CounterTrace> traces;
  std::vector<std::string> warnings;

  void add(SampledCounters more) {
    std::ranges::move(more.traces, std::back_inserter(traces));
    std::ranges::move(more.warnings, std::back_inserter(warnings));
  }
};

// Drops the counters that never moved, except those whose zero proves that nothing was lost. Most
// of a NIC's counters are idle, and a run of steady flows has no use for them.
inline void drop_idle_traces(std::vector<CounterTrace>& traces) {
  std::erase_if(traces, [](const CounterTrace& trace) {
    const CounterKind kind = trace.id.counter_kind;
    const bool proves_no_loss =
        kind == CounterKind::crc_errors || kind == CounterKind::naks || kind == CounterKind::gaps;
    return !proves_no_loss && !trace.points.empty() &&
           trace.points.front().value == trace.points.back().value;
  });
}

}  // namespace crosstalk
