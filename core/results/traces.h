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

// The counters of NICs and switches, in one vocabulary, as they change through a phase.

namespace crosstalk {

// In place of a priority. For pauses, these are 802.3x's, which stop every priority.
inline constexpr int kWholePort = -1;

// A counter as its driver gives it.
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
  Nanos at{};              // Since the measured time began.
  std::int64_t value = 0;  // The rise since the first point; or a gauge's own value.

  bool operator==(const TracePoint&) const = default;
};

// Why a counter may have risen by more than its trace shows. run.db stores the numbers.
enum class Gap : std::uint8_t {
  none = 0,
  reset = 1,
  impossible_reading = 2,
  late_start = 3,
  early_end = 4,
};

// A trace with no points stands for a switch that gave no counters in the phase.
struct CounterTrace {
  CounterId id;
  std::string name;              // The vendor's.
  std::string peer;              // What a switch's port is cabled to, if that is known.
  std::optional<Nanos> refresh;  // How often its source renews it, if that is known.
  Gap gap = Gap::none;
  std::vector<TracePoint> points;  // Of a run of equal values, only the first and last.
};

// What sources gave through one phase.
struct Sampled {
  std::vector<CounterTrace> traces;
  std::vector<std::string> warnings;

  void add(Sampled more) {
    std::ranges::move(more.traces, std::back_inserter(traces));
    std::ranges::move(more.warnings, std::back_inserter(warnings));
  }
};

}  // namespace crosstalk
