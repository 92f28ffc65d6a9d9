#pragma once

#include "gen/counters/source.h"

// The counter sources on a host: its NICs, its RDMA devices, the kernel's TCP and DPDK. Each source
// attributes its readings to `port`.

namespace crosstalk::counters {

// The ethtool, DCB and FEC statistics of the interface that `port` names.
Source interface_source(const PortId& port);
// How often that interface has lost its link.
Source link_flap_source(const PortId& port);
// `folder` is the RDMA port's folder in sysfs.
Source rdma_source(const PortId& port, const std::string& folder);
// The kernel's TCP retransmissions, for all connections on all ports.
Source kernel_tcp_source(const std::string& host);
Source dpdk_source(const PortId& port, std::function<std::vector<NamedCount>()> statistics);

}  // namespace crosstalk::counters
