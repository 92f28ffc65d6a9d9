#pragma once

#include "core/examination.h"
#include "gen/host/placement.h"

namespace crosstalk::host {

// The ports in `picks`; without any, all that a run could use, and the RDMA ports that it could
// not.
std::vector<ExaminedPort> examine_ports(const Survey& survey, Wish wish,
                                        std::vector<std::string> picks, Dscp roce_dscp);

// With this host's limits.
Examination examine_host(const Wish& wish, const std::vector<std::string>& picks, Dscp roce_dscp);
// How many of this host's ports could carry load.
std::uint32_t count_usable_ports(const Wish& wish);

}  // namespace crosstalk::host
