#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/units.h"
#include "etl/tcp/device.h"

namespace crosstalk::etl::dpdk {

// A port that the agent was given on its command line.
struct PortSpec {
  std::string name;
  // A PCI device has a poll-mode driver. A kernel interface is reached through net_af_packet.
  bool pci = false;
  tcp::Identity identity;  // Without its MAC address, which the port supplies.
};

class PortDevice : public tcp::Device {
 public:
  virtual std::string driver() const = 0;
  virtual std::optional<BitRate> link_rate() const = 0;
};

// The arguments that start DPDK with these ports and no others.
std::vector<std::string> environment_arguments(std::span<const PortSpec> ports, int cpu);

// Starts DPDK and the ports. A process can do this only once.
std::vector<std::unique_ptr<PortDevice>> start(std::span<const PortSpec> ports);

}  // namespace crosstalk::etl::dpdk
