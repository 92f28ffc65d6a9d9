#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/results/traces.h"

// One run of an acceptance test in which NICs send steady flows to each other. It is stored as
// flows.json, and has a few numbers for each flow instead of samples.

namespace crosstalk::analysis {

struct FlowRecord {
  std::string from;  // The sending NIC.
  std::string to;
  std::vector<std::string> via;  // The switches on its path, in order, as far as they are known.
  TransportKind transport = TransportKind::rdma;
  Dscp dscp = 0;
  std::uint16_t source_port = 0;
  BitRate asked;      // The payload rate at which it was sent.
  BitRate delivered;  // The payload rate that the receiver acknowledged in the measured time.
  // Both counts include the warm-up. `lost` is unset if no counter shows it.
  std::int64_t packets = 0;
  std::optional<std::int64_t> lost;
  // The share of the measured time in which its hosts may have held it back, and how.
  double host_delay = 0;
  std::string host_limit;
  std::string failure;  // Why it stopped early or never began, if it did.
};

// What one port of a NIC or a switch counted during the run.
struct PortRecord {
  PortId port;
  std::string peer;
  // The mean rates in the measured time. Each is unset unless its counter covered that time.
  std::optional<BitRate> sent;
  std::optional<BitRate> received;
  // CRC errors, uncorrectable FEC blocks and flaps, where there were any.
  std::map<CounterKind, double> errors;
};

struct FlowRun {
  std::string name;
  std::string started_at;
  Nanos warmup{};
  Nanos phase{};
  bool emulated = false;
  std::vector<FlowRecord> flows;
  std::vector<PortRecord> ports;  // Only ports between switches, and ports that counted errors.
  // The NICs whose links had no CRC counter that covered the run.
  std::vector<std::string> without_error_counters;
  // The priority that carried most of each DSCP's bytes, where the counters show it.
  std::map<Dscp, int> priorities;
  std::vector<std::string> warnings;
};

}  // namespace crosstalk::analysis
