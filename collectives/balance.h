#pragma once

#include <vector>

#include "core/model/flows.h"
#include "core/model/wiring.h"

// A collective's flows, and how Ethereal (arXiv 2407.00550) spreads them over the uplinks.

namespace crosstalk::collectives {

// One flow for each link that leaves `rank` through a NIC and carries data, without label or spine.
std::vector<RoceFlow> links_from(const WorkloadPlan& collective, const Wiring& wiring,
                                 std::uint32_t rank);

// For each of `flows` equal flows, the uplinks of its equal pieces. All uplinks get the same bytes.
// Flows go whole while each uplink can have one more; each of the rest is cut into the fewest equal
// pieces that come out even.
std::vector<std::vector<std::uint32_t>> split_evenly(std::uint32_t flows, std::uint32_t uplinks);

}  // namespace crosstalk::collectives
