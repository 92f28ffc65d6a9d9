#pragma once

#include <span>

#include "etl/dpdk/port_option.h"
#include "etl/dpdk/port_setup.h"
#include "gen/host/placement.h"

// Decides how DPDK may use a port, before DPDK is started: whether it owns the port or shares it
// with the kernel, and with which address and MTU. The functions are pure, so they can be tested
// with any NIC.

namespace crosstalk::host {

struct DpdkPlacement {
  etl::dpdk::PortSpec spec;
  Port port;
};

// Returns whether DPDK can run alongside this device's kernel driver, and therefore alongside RoCE.
bool can_share(const Hardware& hardware);

// `device` is a PCI port's description from sysfs. An error includes the command that fixes the
// host, and never suggests taking a port that the kernel is using.
DpdkPlacement place_dpdk(const HostDevices& devices, const etl::dpdk::DpdkPortOption& option,
                         const std::optional<Hardware>& device);

// Throws unless each port's NUMA node has enough free hugepages. Only PCI ports require them.
void check_hugepages(const HostDevices& devices, std::span<const DpdkPlacement> placements);

}  // namespace crosstalk::host
