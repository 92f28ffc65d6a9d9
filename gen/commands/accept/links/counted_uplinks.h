#pragma once

#include <span>
#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/flows/flow.h"

// Tests uplinks where flows cannot be steered. Each leaf sends many flows at full rate to the next,
// and ECMP or spraying spreads them. An uplink passes if its port's counters show that it carried
// its full rate in some run. One that never did stays untested, since it may only have got few
// flows.

namespace crosstalk::accept {

// Flows from the NICs of one leaf to those of another, with many source ports.
struct SpreadLoad {
  std::vector<Flow> flows;  // Each may take its NIC's whole rate.
  BitRate nic_rate;         // The total rate of the pairs of NICs.
};
SpreadLoad spread_flows(const AcceptSetup& setup, std::uint32_t from_leaf, std::uint32_t to_leaf,
                        std::uint64_t seed);

// The most runs that test_uplinks_by_counters() makes.
std::size_t counted_uplink_runs(const AcceptSetup& setup);

// `uplinks` has a result for each of `Fabric::listed`, and gets the directions that passed. Returns
// a finding for leaves between which packets are lost even under a light load.
std::vector<analysis::Finding> test_uplinks_by_counters(const AcceptSetup& setup,
                                                        FlowRunner& runner,
                                                        std::span<analysis::LinkResult> uplinks);

}  // namespace crosstalk::accept
