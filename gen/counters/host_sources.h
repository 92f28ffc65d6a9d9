#pragma once

#include <span>

#include "gen/counters/source.h"

// The counter sources on a host: its NICs, its RDMA devices, the kernel's TCP and DPDK. Each source
// attributes its readings to `port`.

namespace crosstalk::counters {

// The ethtool, DCB and FEC statistics of `interfaces`: one physical port, or a bond's members.
Source interface_source(const PortId& port, std::span<const std::string> interfaces);
// How often those interfaces have lost their links.
Source link_flap_source(const PortId& port, std::span<const std::string> interfaces);
// `folder` is the RDMA port's folder in sysfs.
Source rdma_source(const PortId& port, const std::string& folder);
// The kernel's TCP retransmissions, for all connections on all ports.
Source kernel_tcp_source(const std::string& host);
Source dpdk_source(const PortId& port, std::string_view driver,
                   std::function<std::vector<NamedCount>()> statistics);

// Adds up the readings of a bond's members, and averages their paused times. A counter is left out
// unless every member has it.
std::vector<Reading> combine_members(std::span<const std::vector<Reading>> members);

}  // namespace crosstalk::counters
