#pragma once

#include <span>

#include "gen/counters/source.h"

namespace crosstalk::counters {

// Where a name comes from, since the same one may mean different things.
enum class Family : std::uint8_t {
  port,  // ethtool, DPDK's xstats and the interface's own statistics.
  rdma,  // An RDMA port's `counters` and `hw_counters`.
};

bool is_known(Family family, std::string_view name);

// Those of `counts` that any vendor's driver is known to give. Of several with one meaning, it
// takes the best, or the sum if each counts a part.
std::vector<Reading> translate(Family family, const PortId& port,
                               std::span<const NamedCount> counts);

}  // namespace crosstalk::counters
