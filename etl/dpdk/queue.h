#pragma once

#include <memory>

#include "etl/dpdk/port_setup.h"

namespace crosstalk::etl::dpdk {

// One queue each way of a configured port, with pools of its own on the port's NUMA node. It must
// outlive the port's traffic.
std::unique_ptr<tcp::Device> open_queue(std::uint16_t port, std::uint16_t queue,
                                        const PortSpec& spec, const Setup& setup);

}  // namespace crosstalk::etl::dpdk
