#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/clock.h"

// The counters of NICs and switches, in one vocabulary, as they change through a phase.

namespace crosstalk {

// Each is from the point of view of the port that counts it. docs/counters.md describes them.
enum class Meaning : std::uint8_t {
  bytes_sent,
  bytes_received,
  pauses_received,
  pauses_sent,
  paused_ns,
  pausing_ns,
  ecn_marked,
  ecn_received,
  cnps_sent,
  cnps_handled,
  cnps_ignored,
  discards_in,
  discards_out,
  oversize,
  gaps,
  naks,
  timeouts,
  retries,
  tcp_retransmits,
  host_drops,
  crc_errors,
  fec_corrected,
  fec_uncorrectable,
  link_flaps,
  queue_bytes,
  speed_bps,
};

inline constexpr auto kMeaningNames = std::to_array<std::string_view>(
    {"bytes_sent",   "bytes_received", "pauses_received",   "pauses_sent",     "paused_ns",
     "pausing_ns",   "ecn_marked",     "ecn_received",      "cnps_sent",       "cnps_handled",
     "cnps_ignored", "discards_in",    "discards_out",      "oversize",        "gaps",
     "naks",         "timeouts",       "retries",           "tcp_retransmits", "host_drops",
     "crc_errors",   "fec_corrected",  "fec_uncorrectable", "link_flaps",      "queue_bytes",
     "speed_bps"});
static_assert(kMeaningNames.size() == static_cast<std::size_t>(Meaning::speed_bps) + 1);

constexpr std::string_view name_of(Meaning meaning) {
  return kMeaningNames.at(static_cast<std::size_t>(meaning));
}
constexpr bool is_gauge(Meaning meaning) { return meaning >= Meaning::queue_bytes; }
constexpr bool is_bytes(Meaning meaning) { return meaning <= Meaning::bytes_received; }
constexpr bool is_pause_time(Meaning meaning) {
  return meaning == Meaning::paused_ns || meaning == Meaning::pausing_ns;
}

inline constexpr int kPriorityCount = 8;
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
  Meaning meaning = Meaning::bytes_sent;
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
struct Trace {
  CounterId id;
  std::string name;              // The vendor's.
  std::string peer;              // What a switch's port is cabled to, if that is known.
  std::optional<Nanos> refresh;  // How often its source renews it, if that is known.
  Gap gap = Gap::none;
  std::vector<TracePoint> points;  // Of a run of equal values, only the first and last.
};

}  // namespace crosstalk
