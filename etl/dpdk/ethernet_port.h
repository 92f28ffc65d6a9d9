#pragma once

#include "etl/dpdk/environment.h"

namespace crosstalk::etl::dpdk {

// Configures and starts DPDK's port `id`. Null, with the port closed, if its link stays down.
std::unique_ptr<StartedPort> open_ethernet_port(std::uint16_t id, const PortSpec& spec,
                                                Nanos patience);

}  // namespace crosstalk::etl::dpdk
