#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "gen/host/host_devices.h"

// Chooses the port that a rank sends from. The functions are pure, so they can be tested with a
// description of any NIC.

namespace crosstalk::host {

struct PortRequest {
  std::vector<std::string> allowed_nics;  // The agent's --nic: interfaces or RDMA devices.
  std::string control_address;
  std::string nic;  // The NIC that the scenario names, if any.
  HostSettings settings;
  std::string vrf;  // Only kernel TCP uses it.
  bool in_pod = false;
};

// Both functions choose the fastest allowed port, and among equals the first by name. So by default
// a shuffle and RoCE share a port. If no allowed port is usable, they throw an Error with the
// remedy; they never fall back to another port.
Port place_rdma(const HostDevices& devices, const PortRequest& request, Dscp dscp);
Port place_kernel(const HostDevices& devices, const PortRequest& request);

// Whether the interface carries the control connection in a pod, or on a host that also has a
// faster NIC.
bool is_management_port(const HostDevices& devices, const PortRequest& request,
                        std::string_view interface);

// Describes an interface as a port, leaving the address empty.
Port port_of(const Interface& interface);
void add_hardware(Port& port, const std::optional<Hardware>& hardware);

}  // namespace crosstalk::host
