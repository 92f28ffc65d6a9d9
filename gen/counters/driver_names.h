#pragma once

#include <span>

#include "gen/counters/source.h"

// Translates each vendor's names for NIC and RDMA counters into counter kinds. To support another
// driver, add its names to the tables in driver_names.cc.

namespace crosstalk::counters {

// The same name may mean different things in different families.
enum class NameFamily : std::uint8_t {
  port,  // ethtool, DPDK's xstats and the interface's own statistics.
  rdma,  // An RDMA port's `counters` and `hw_counters`.
};

bool is_known_counter(NameFamily family, std::string_view name);

// Converts the counts whose names are known, and ignores the rest. Of several names for one counter
// kind it uses the preferred one, or their sum if each counts a different part.
std::vector<Reading> to_readings(NameFamily family, const PortId& port,
                                 std::span<const NamedCount> counts);

}  // namespace crosstalk::counters
