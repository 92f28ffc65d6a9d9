#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/host.h"

// The PCIe links that a port's traffic crosses. All buffers are in host memory, so that traffic
// crosses every link up to the root, and shares each with the other NICs beneath it.

namespace crosstalk {

// These are shares of PCIe's rate after line coding. Headers and descriptors leave 75 to 90% for
// payload.
inline constexpr double kMinPciePayloadShare = 0.75;
inline constexpr double kMaxPciePayloadShare = 0.9;

// A PCI address without its device and function, since a card's functions share its link.
inline std::string pcie_slot_of(std::string_view pci_address) {
  return std::string(pci_address.substr(0, pci_address.rfind(':')));
}

// The card's own link, if it is known, and then the uplinks of the PCIe switches above it.
inline std::vector<PcieLink> pcie_links_of(const Port& port) {
  std::vector<PcieLink> links;
  if (port.pcie_rate) {
    links.push_back({pcie_slot_of(port.pci_address), *port.pcie_rate});
  }
  links.insert(links.end(), port.pcie_uplinks.begin(), port.pcie_uplinks.end());
  return links;
}

}  // namespace crosstalk
