#pragma once

#include <span>

#include "etl/dpdk/port_option.h"
#include "etl/dpdk/port_setup.h"
#include "gen/host/placement.h"

// Decides how DPDK may use a port, before it is started. Pure, like the rest of placement.

namespace crosstalk::host {

struct DpdkPlacement {
  etl::dpdk::PortSpec spec;
  Port port;
};

// Whether DPDK can work beside this device's kernel driver, and so beside RoCE.
bool can_share(const Hardware& hardware);

// `device` is what sysfs tells of a PCI port. Throws with the command that mends the host, which is
// never one that takes a port in use from the kernel.
DpdkPlacement place_dpdk(const HostDevices& devices, const etl::dpdk::DpdkPortOption& option,
                         const std::optional<Hardware>& device);

// Throws unless there are enough free for the PCI ports, on their NUMA nodes.
void check_hugepages(const HostDevices& devices, std::span<const DpdkPlacement> placements);

}  // namespace crosstalk::host
