#include "gen/host/hardware.h"

#include <algorithm>

#include "core/model/pcie.h"
#include "core/util/text.h"

namespace crosstalk::host {
namespace {

namespace fs = std::filesystem;

std::string link_name(const fs::path& link) {
  std::error_code error;
  return fs::read_symlink(link, error).filename();
}

std::uint32_t read_lanes(const fs::path& path) {
  constexpr double kMaxLanes = 32;  // A virtual function may report 0, 63 or 255.
  const double lanes = read_number(path);
  return lanes > 0 && lanes <= kMaxLanes ? static_cast<std::uint32_t>(lanes) : 0;
}

// The share of the signalling rate that line coding leaves. PCIe 6 has flits of 256 bytes instead,
// of which 14 are for error correction.
double coding_share(double gigatransfers) {
  if (gigatransfers < 8) {
    return 0.8;
  }
  return gigatransfers < 64 ? 128.0 / 130 : 242.0 / 256;
}

// The overhead of PCIe's packet headers is not subtracted.
std::optional<BitRate> pcie_rate_of(const fs::path& device) {
  const double gigatransfers = read_number(device / "current_link_speed");
  const std::uint32_t lanes = read_lanes(device / "current_link_width");
  if (gigatransfers <= 0 || lanes == 0) {
    return std::nullopt;
  }
  return BitRate{gigatransfers * 1e9 * lanes * coding_share(gigatransfers)};
}

// The PCI devices from the root port down to the one that `device` is or belongs to.
std::vector<fs::path> pci_chain_of(const fs::path& device) {
  std::vector<fs::path> chain;
  for (fs::path ancestor = device; ancestor.has_relative_path();
       ancestor = ancestor.parent_path()) {
    if (link_name(ancestor / "subsystem") == "pci") {
      chain.insert(chain.begin(), ancestor);
    }
  }
  return chain;
}

// A hypervisor's bridges and NICs report the speed of the oldest PCIe, which limits nothing.
bool has_emulated_link(const fs::path& device) {
  constexpr double kFirstGeneration = 2.5;
  return read_number(device / "max_link_speed") <= kFirstGeneration;
}

// Below the root port, the upstream and downstream ports of switches alternate. A downstream port
// only repeats the link of the device beneath it.
std::vector<PcieLink> uplinks_in(std::span<const fs::path> chain) {
  std::vector<PcieLink> uplinks;
  for (std::size_t index = 1; index + 2 < chain.size(); index += 2) {
    if (const auto rate = pcie_rate_of(chain[index]); rate && !has_emulated_link(chain[index])) {
      uplinks.insert(uplinks.begin(), {pcie_slot_of(chain[index].filename().string()), *rate});
    }
  }
  return uplinks;
}

// All functions of a card have one system image GUID, and the function's number is the port's.
std::string card_port_of(const fs::path& function) {
  const std::vector<fs::path> rdma_devices = entries_of(function / "infiniband");
  const std::string guid =
      rdma_devices.empty() ? ""
                           : read_first_line(rdma_devices.front() / "sys_image_guid").value_or("");
  const bool is_set = guid.find_first_not_of("0:") != std::string::npos;
  return is_set && link_name(function / "physfn").empty() ? guid + function.extension().string()
                                                          : "";
}

}  // namespace

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries{fs::directory_iterator(folder, error), fs::directory_iterator()};
  std::ranges::sort(entries);
  return entries;
}

double read_number(const fs::path& path) {
  return std::strtod(read_first_line(path).value_or("-1").c_str(), nullptr);
}

std::optional<Hardware> read_hardware(const fs::path& path) {
  std::error_code error;
  const fs::path device = fs::canonical(path, error);
  if (error) {
    return std::nullopt;
  }
  Hardware hardware{.driver = link_name(device / "driver")};
  const std::vector<fs::path> chain = pci_chain_of(device);
  if (chain.empty()) {
    return hardware;
  }
  const fs::path& function = chain.back();
  hardware.pci_address = function.filename();
  hardware.vendor = read_first_line(function / "vendor").value_or("");
  hardware.pci_device = read_first_line(function / "device").value_or("");
  hardware.max_virtual_functions =
      static_cast<std::uint32_t>(std::max(read_number(function / "sriov_totalvfs"), 0.0));
  if (const double node = read_number(function / "numa_node"); node >= 0) {
    hardware.numa_node = static_cast<std::uint32_t>(node);
  }
  // Only the physical function reports the card's link.
  hardware.is_virtual_function = !link_name(device / "physfn").empty();
  const fs::path card = hardware.is_virtual_function ? device / "physfn" : device;
  if (!has_emulated_link(card)) {
    hardware.pcie_lanes = read_lanes(card / "current_link_width");
    hardware.pcie_max_lanes = read_lanes(card / "max_link_width");
    hardware.pcie_rate = pcie_rate_of(card);
  }
  hardware.pcie_uplinks = uplinks_in(chain);
  hardware.card_port = card_port_of(function);
  if (const auto interfaces = entries_of(device / "physfn/net"); interfaces.size() == 1) {
    hardware.cable = interfaces.front().filename();
  }
  return hardware;
}

}  // namespace crosstalk::host
