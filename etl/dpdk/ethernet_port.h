#pragma once

#include "etl/dpdk/environment.h"

namespace crosstalk::etl::dpdk {

// Configures and starts the DPDK port `id`. If its link stays down, it closes the port and returns
// null.
std::unique_ptr<StartedPort> open_ethernet_port(std::uint16_t id, const PortSpec& spec,
                                                Nanos link_timeout);

}  // namespace crosstalk::etl::dpdk
