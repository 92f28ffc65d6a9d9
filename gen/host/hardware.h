#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/host.h"

// Reads a device's driver, its PCI identity and its PCIe links from sysfs.

namespace crosstalk::host {

struct Hardware {
  std::string driver;
  std::string pci_address;
  std::optional<BitRate> pcie_rate;  // The rate of the device's own link.
  std::optional<std::uint32_t> numa_node;
  std::string vendor;  // A PCI vendor ID, such as "0x15b3".
  std::uint32_t max_virtual_functions = 0;
  std::uint32_t pcie_lanes = 0;
  std::uint32_t pcie_max_lanes = 0;
  // For a virtual function, its physical function's interface, if this host can see it.
  std::string cable;
  std::string pci_device;  // A PCI device ID, such as "0x1021".
  std::vector<PcieLink> pcie_uplinks;
  // Identifies the physical port of a card that has RDMA. With Socket Direct, two devices in
  // different slots have the same value. It is empty for a virtual function.
  std::string card_port;
  bool is_virtual_function = false;
};

// `path` is a device's folder in sysfs, or a link to it.
std::optional<Hardware> read_hardware(const std::filesystem::path& path);

// Returns a folder's entries in the order of their names, or nothing if it cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
// Returns the number with which a file begins, or -1 if the file cannot be read.
double read_number(const std::filesystem::path& path);

}  // namespace crosstalk::host
