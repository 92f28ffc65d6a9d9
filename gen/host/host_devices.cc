#include "gen/host/host_devices.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/util/text.h"

namespace crosstalk::host {
namespace {

namespace fs = std::filesystem;

// Parses the first run of digits in the text.
Bytes number_in(const std::string& text) {
  return std::strtoull(text.c_str() + std::min(text.find_first_of("0123456789"), text.size()),
                       nullptr, 10);
}

PortRange range_of(std::string_view text, char separator) {
  const auto ends = split(text, separator);
  return {static_cast<std::uint16_t>(number_in(std::string(ends.front()))),
          static_cast<std::uint16_t>(number_in(std::string(ends.back())))};
}

std::vector<HugePages> list_hugepages(const fs::path& root) {
  std::vector<HugePages> pools;
  const auto add_pools = [&](const fs::path& folder, Bytes node) {
    for (const fs::path& size : entries_of(folder / "hugepages")) {
      pools.push_back({static_cast<std::uint32_t>(node), number_in(size.filename()) * kKiB,
                       number_in(read_first_line(size / "nr_hugepages").value_or("")),
                       number_in(read_first_line(size / "free_hugepages").value_or(""))});
    }
  };
  for (const fs::path& node : entries_of(root / "sys/devices/system/node")) {
    add_pools(node, number_in(node.filename()));
  }
  if (pools.empty()) {
    add_pools(root / "sys/kernel/mm", 0);  // The kernel was built without NUMA.
  }
  return pools;
}

void read_tcp_settings(const fs::path& root, HostDevices& devices) {
  const auto setting = [&](const char* name) {
    return read_first_line(root / "proc/sys/net/ipv4" / name).value_or("");
  };
  const std::string ecn = setting("tcp_ecn");
  devices.asks_for_ecn = ecn == "1" || ecn == "3" || ecn == "4";
  devices.congestion_control = setting("tcp_congestion_control");
  if (const std::string range = setting("ip_local_port_range"); !range.empty()) {
    devices.ephemeral_ports = range_of(range, '\t');
  }
  const std::string reserved = setting("ip_local_reserved_ports");
  for (const std::string_view range : split(reserved, ',')) {
    if (!range.empty()) {
      devices.reserved_ports.push_back(range_of(range, '-'));
    }
  }
}

// The package may be compressed, or be named for one card's serial number.
bool has_ice_package(const fs::path& root) {
  return std::ranges::any_of(
      std::array{"lib/firmware", "lib/firmware/updates"}, [&](const char* folder) {
        return std::ranges::any_of(
            entries_of(root / folder / "intel/ice/ddp"), [](const fs::path& file) {
              return file.extension() == ".pkg" || file.stem().extension() == ".pkg";
            });
      });
}

RdmaDevice describe_rdma_device(const fs::path& root, const fs::path& folder) {
  constexpr double kIwarpNodeType = 4;
  RdmaDevice device{.name = folder.filename(),
                    .parent = read_first_line(folder / "parent").value_or(""),
                    .hardware = read_hardware(folder / "device"),
                    .iwarp = read_number(folder / "node_type") == kIwarpNodeType};
  for (const fs::path& verbs : entries_of(root / "sys/class/infiniband_verbs")) {
    if (read_first_line(verbs / "ibdev") == device.name) {
      const fs::path file = fs::path("dev/infiniband") / verbs.filename();
      device.device_file = "/" / file;
      device.can_open_file = ::access((root / file).c_str(), R_OK | W_OK) == 0;
    }
  }
  return device;
}

// In a container, a macvlan or ipvlan interface has no visible parent. Its GIDs show its card.
void give_card_to_interfaces(const RdmaPort& port, std::vector<Interface>& interfaces) {
  for (Interface& interface : interfaces) {
    if (!interface.hardware && port.hardware && !port.details.software &&
        std::ranges::count(port.details.gids, interface.name, &rdma::Gid::interface) > 0) {
      interface.hardware = port.hardware;
      interface.link_rate = port.details.rate;
    }
  }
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

HostDevices describe_host(const fs::path& root, std::vector<Interface> interfaces,
                          std::vector<rdma::PortDetails> rdma_ports) {
  HostDevices devices{.interfaces = std::move(interfaces),
                      .hugepages = list_hugepages(root),
                      .has_ice_package = has_ice_package(root)};
  add_sysfs_details(root, devices.interfaces);
  read_tcp_settings(root, devices);
  const fs::path rdma_class = root / "sys/class/infiniband";
  for (rdma::PortDetails& details : rdma_ports) {
    auto hardware = read_hardware(rdma_class / details.device / "device");
    devices.rdma_ports.push_back({std::move(details), std::move(hardware)});
    give_card_to_interfaces(devices.rdma_ports.back(), devices.interfaces);
  }
  for (const fs::path& folder : entries_of(rdma_class)) {
    devices.rdma_devices.push_back(describe_rdma_device(root, folder));
  }
  return devices;
}

HostDevices list_host_devices() {
  HostDevices devices = describe_host("/", query_interfaces(), rdma::list_ports());
  devices.rdma_core = rdma::rdma_core_version();
  return devices;
}

}  // namespace crosstalk::host
