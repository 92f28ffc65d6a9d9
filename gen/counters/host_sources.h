#pragma once

#include "gen/counters/source.h"

// A host's own counters. Each source files them under `port`.

namespace crosstalk::counters {

// ethtool's statistics, DCB's and FEC's, of the interface that `port` names.
Source interface_source(const PortId& port);
// How often that interface has lost its link.
Source link_flap_source(const PortId& port);
// `folder` is an RDMA port's in sysfs.
Source rdma_source(const PortId& port, const std::string& folder);
// The retransmissions of all the kernel's TCP, on any port.
Source kernel_tcp_source(const std::string& host);
Source dpdk_source(const PortId& port, std::function<std::vector<NamedCount>()> statistics);

}  // namespace crosstalk::counters
