#pragma once

#include <memory>
#include <string>

#include "etl/tcp/device.h"

namespace crosstalk::etl::dpdk {

// The ways that the kernel would take from `own`, by `interface`.
std::unique_ptr<tcp::HostRoutes> kernel_routes(const std::string& interface, tcp::Ipv4 own);

}  // namespace crosstalk::etl::dpdk
