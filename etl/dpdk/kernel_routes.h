#pragma once

#include <memory>
#include <string>

#include "etl/tcp/device.h"

namespace crosstalk::etl::dpdk {

// Looks up next hops in the kernel's routing and ARP tables, for packets that leave `interface`
// from the address `own`. A DPDK port that is shared with the kernel uses this instead of ARP.
std::unique_ptr<tcp::HostRoutes> kernel_routes(const std::string& interface, tcp::Ipv4 own);

}  // namespace crosstalk::etl::dpdk
