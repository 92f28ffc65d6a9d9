#include "gen/host/host_devices.h"

#include <algorithm>
#include <filesystem>

#include "core/util/text.h"

namespace crosstalk::host {
namespace {

namespace fs = std::filesystem;

std::string tcp_setting(const std::string& name) {
  return read_first_line("/proc/sys/net/ipv4/" + name).value_or("");
}

// Parses the first run of digits in the text.
Bytes number_in(const std::string& text) {
  return std::strtoull(text.c_str() + std::min(text.find_first_of("0123456789"), text.size()),
                       nullptr, 10);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  return {fs::directory_iterator(folder, error), fs::directory_iterator()};
}

PortRange range_of(std::string_view text, char separator) {
  const auto ends = split(text, separator);
  return {static_cast<std::uint16_t>(number_in(std::string(ends.front()))),
          static_cast<std::uint16_t>(number_in(std::string(ends.back())))};
}

std::vector<HugePages> list_hugepages() {
  std::vector<HugePages> pools;
  const auto add_pools = [&](const fs::path& folder, Bytes node) {
    for (const fs::path& size : entries_of(folder / "hugepages")) {
      pools.push_back({static_cast<std::uint32_t>(node), number_in(size.filename()) * kKiB,
                       number_in(read_first_line(size / "nr_hugepages").value_or("")),
                       number_in(read_first_line(size / "free_hugepages").value_or(""))});
    }
  };
  for (const fs::path& node : entries_of("/sys/devices/system/node")) {
    add_pools(node, number_in(node.filename()));
  }
  if (pools.empty()) {
    add_pools("/sys/kernel/mm", 0);  // The kernel was built without NUMA.
  }
  return pools;
}

}  // namespace

const Interface* HostDevices::interface(std::string_view name) const {
  const auto found = std::ranges::find(interfaces, name, &Interface::name);
  return found == interfaces.end() ? nullptr : &*found;
}

bool HostDevices::link_is_down(std::string_view name) const {
  const Interface* named = interface(name);
  return (named != nullptr && !named->up) ||
         std::ranges::any_of(rdma_ports, [&](const RdmaPort& port) {
           return port.details.device == name && !port.details.active;
         });
}

HostDevices list_host_devices() {
  const std::string ecn = tcp_setting("tcp_ecn");
  HostDevices devices{.interfaces = list_interfaces(),
                      .congestion_control = tcp_setting("tcp_congestion_control"),
                      .asks_for_ecn = ecn == "1" || ecn == "3" || ecn == "4",
                      .hugepages = list_hugepages()};
  if (const std::string range = tcp_setting("ip_local_port_range"); !range.empty()) {
    devices.ephemeral_ports = range_of(range, '\t');
  }
  const std::string reserved = tcp_setting("ip_local_reserved_ports");
  for (const std::string_view range : split(reserved, ',')) {
    if (!range.empty()) {
      devices.reserved_ports.push_back(range_of(range, '-'));
    }
  }
  const fs::path rdma_class = "/sys/class/infiniband";
  for (rdma::PortDetails& details : rdma::list_ports()) {
    auto hardware = read_hardware(rdma_class / details.device / "device");
    devices.rdma_ports.push_back({std::move(details), std::move(hardware)});
  }
  for (const fs::path& device : entries_of(rdma_class)) {
    devices.rdma_devices.push_back(
        {device.filename(), read_hardware(device / "device").value_or(Hardware{}).pci_address,
         read_first_line(device / "parent").value_or("")});
  }
  return devices;
}

}  // namespace crosstalk::host
