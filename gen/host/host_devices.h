#pragma once

#include <string>
#include <vector>

#include "core/net/handshake.h"
#include "gen/host/interfaces.h"
#include "rdma/ports.h"

namespace crosstalk::host {

struct RdmaPort {
  rdma::PortFacts facts;
  std::optional<Hardware> hardware;
};

// Any that the kernel has, though it be iWARP or lack a provider.
struct RdmaDevice {
  std::string name;
  std::string pci_address;
  std::string parent;  // The interface beneath a software device.
};

// Those of one size on one NUMA node.
struct HugePages {
  std::uint32_t node = 0;
  Bytes page_bytes = 0;
  Bytes total = 0;
  Bytes free = 0;
};

// The facts about this host on which the choice of ports rests.
struct HostDevices {
  std::vector<Interface> interfaces;
  std::vector<RdmaPort> rdma_ports;
  std::string congestion_control;  // The kernel's default.
  bool asks_for_ecn = false;       // When it dials.
  std::vector<RdmaDevice> rdma_devices;
  std::vector<HugePages> hugepages;
  PortRange ephemeral_ports{32768, 60999};
  std::vector<PortRange> reserved_ports;

  const Interface* interface(std::string_view name) const;
  // Of an interface or an RDMA device. False if there is no such port.
  bool link_is_down(std::string_view name) const;
};

HostDevices list_host_devices();

}  // namespace crosstalk::host
