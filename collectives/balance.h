#pragma once

#include <vector>

#include "core/model/collective_traffic.h"
#include "core/model/flows.h"

// Lists a collective's RoCE flows, and spreads them over a leaf's uplinks as Ethereal does (arXiv
// 2407.00550).

namespace crosstalk::collectives {

// Returns one flow for each link that carries data from `rank` through a NIC. The flow label and
// the spine are left unset.
std::vector<RoceFlow> links_from(const CollectiveTraffic& wiring, std::uint32_t rank);

// Splits `flows` equal flows so that every uplink carries the same number of bytes. Returns, for
// each flow, the uplink of each of its equal pieces. Flows stay whole as long as every uplink can
// take one more. Each remaining flow is split into the fewest pieces that balance the load.
std::vector<std::vector<std::uint32_t>> split_evenly(std::uint32_t flows, std::uint32_t uplinks);

}  // namespace crosstalk::collectives
