#pragma once

#include "core/results/host_info.h"
#include "gen/host/placement.h"

namespace crosstalk::host {

// The ports in `picks`; without any, all that a run could use, and the RDMA ports that it could
// not.
std::vector<PortInfo> collect_port_info(const HostDevices& devices, PortRequest request,
                                        std::vector<std::string> picks, Dscp roce_dscp);

// With this host's limits.
HostInfo collect_host_info(const PortRequest& request, const std::vector<std::string>& picks,
                           Dscp roce_dscp);
// How many of this host's ports could carry load.
std::uint32_t count_usable_ports(const PortRequest& request);

}  // namespace crosstalk::host
