#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "gen/host/host_devices.h"

// Chooses the port for a rank. Pure, so that it can be tested with any NIC's facts.

namespace crosstalk::host {

struct PortRequest {
  std::vector<std::string> allowed_nics;  // The agent's --nic: interfaces or RDMA devices.
  std::string control_address;
  std::string nic;  // The scenario's pick.
  HostSettings settings;
  std::string vrf;  // For kernel TCP.
};

// Of the allowed ports, each takes the fastest, and of equals the first by name. So a shuffle meets
// RoCE on its own port. They throw, with the remedy, rather than use any other.
Port place_rdma(const HostDevices& devices, const PortRequest& request, Dscp dscp);
Port place_kernel(const HostDevices& devices, const PortRequest& request);

// An interface as a port, with none of its addresses.
Port port_of(const Interface& interface);
void add_hardware(Port& port, const std::optional<Hardware>& hardware);

}  // namespace crosstalk::host
