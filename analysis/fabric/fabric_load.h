#pragma once

#include "analysis/fabric/cabling.h"
#include "analysis/fabric/counter_totals.h"
#include "analysis/stats/series.h"

// Works out the load on every link in one phase, for the page's map of the fabric. It also checks a
// collective's traced paths against the switches' byte counters.

namespace crosstalk::analysis {

struct LinkLoad {
  std::string lower;  // The end nearer the hosts: a NIC or a leaf.
  std::string upper;
  bool of_nic = false;
  double up = 0;  // In bits per second, like `down`.
  double down = 0;
  // The maximum of `up` and `down`: the link's speed, or its payload rate if they are payload.
  std::optional<BitRate> capacity;

  std::optional<double> share(double bits) const {
    return capacity ? std::optional(bits / capacity->per_second) : std::nullopt;
  }
};

// The load on every link during the measured time of one phase.
struct FabricLoad {
  std::string phase;
  std::uint32_t round = 0;
  // True if the switches counted the loads. Otherwise they are calculated: each workload's payload
  // on the NICs' links, and only the payload of traced flows between switches.
  bool counted = false;
  std::vector<LinkLoad> links;
};

// `measured` has a series with just this phase for each of its workloads, in their order.
FabricLoad fabric_load(const Plan& plan, const PhaseRecord& record,
                       std::span<const Series> measured);

// Whether a collective's bytes left each leaf on the uplinks that its traced flows predict. It is
// checked in phases where the collective runs alone.
struct Steering {
  bool held = true;
  std::string leaf;  // If not, the leaf at which they did not.
  std::string evidence;
};
// Returns nothing if the counters cannot tell.
std::optional<Steering> check_steering(const Plan& plan, const PhaseRecord& record);

}  // namespace crosstalk::analysis
