#pragma once

#include <memory>

#include "etl/dpdk/port_setup.h"

namespace crosstalk::etl::dpdk {

// Sets up one thread's receive queue and transmit queues on a configured port, with their own
// buffer pools on the port's NUMA node. Stop the port before destroying the result.
std::unique_ptr<tcp::Device> open_queue(std::uint16_t port, std::uint16_t queue,
                                        const PortSpec& spec, const Setup& setup);

}  // namespace crosstalk::etl::dpdk
