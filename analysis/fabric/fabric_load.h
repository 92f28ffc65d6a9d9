#pragma once

#include "analysis/fabric/cabling.h"
#include "analysis/fabric/counter_totals.h"
#include "analysis/stats/series.h"

namespace crosstalk::analysis {

struct LinkLoad {
  std::string lower;  // A NIC, or a leaf.
  std::string upper;
  bool of_nic = false;
  double up = 0;  // This and the next: bits per second.
  double down = 0;
  std::optional<BitRate> capacity;  // For such bits.

  std::optional<double> share(double bits) const {
    return capacity ? std::optional(bits / capacity->per_second) : std::nullopt;
  }
};

// Every link through the measured time of one phase.
struct FabricLoad {
  std::string phase;
  std::uint32_t round = 0;
  // By the switches. Or else worked out: each workload's payload on the NICs' links, and only that
  // of traced flows between switches.
  bool counted = false;
  std::vector<LinkLoad> links;
};

// `measured` has the phase's one round for each of its workloads, in their order.
FabricLoad fabric_load(const Plan& plan, const PhaseRecord& record,
                       std::span<const Series> measured);

// Whether a collective's bytes left each leaf as its traced flows say, in a phase of it alone.
struct Steering {
  bool held = true;
  std::string leaf;  // This and the next: where it did not.
  std::string evidence;
};
// None where no counter can tell.
std::optional<Steering> check_steering(const Plan& plan, const PhaseRecord& record);

}  // namespace crosstalk::analysis
