#pragma once

#include "core/results/host_info.h"
#include "gen/host/placement.h"

// Describes this host's ports and limits for the preflight checks of `crosstalk doctor`.

namespace crosstalk::host {

// Reports whether each port in `nics` can carry RDMA and TCP, and if not, why. If `nics` is empty,
// it reports the agent's --nic ports, or else every RDMA device but the management port's.
std::vector<PortInfo> collect_port_info(const HostDevices& devices, PortRequest request,
                                        std::vector<std::string> nics, Dscp roce_dscp);

// Returns the same for this host, with its locked-memory limit and hugepages.
HostInfo collect_host_info(const PortRequest& request, const std::vector<std::string>& nics,
                           Dscp roce_dscp);
// How many of this host's ports could carry load.
std::uint32_t count_usable_ports(const PortRequest& request);

}  // namespace crosstalk::host
