#include "gen/host/rdma_problems.h"

#include <algorithm>

#include "core/model/nic_drivers.h"
#include "core/util/text.h"

namespace crosstalk::host {
namespace {

constexpr std::string_view kUseTcp = R"(, or set transport = "tcp")";

// Whether `nic` names this device, or an interface on it. An empty name matches every device.
bool belongs_to(const HostDevices& devices, const std::string& nic, const std::string& device,
                const std::optional<Hardware>& card) {
  const Interface* interface = devices.interface(nic);
  return nic.empty() || nic == device ||
         (interface != nullptr && interface->hardware && card && !card->pci_address.empty() &&
          interface->hardware->pci_address == card->pci_address);
}

// The kernel has this device, but libibverbs does not offer it.
Problem why_not_offered(const HostDevices& devices, const RdmaDevice& device) {
  if (device.iwarp) {
    return {fmt::format("{} is in iWARP mode, and crosstalk needs RoCE", device.name),
            fmt::format("on Intel NICs, run `devlink dev param set pci/{} name enable_roce value "
                        "true cmode runtime` after turning enable_iwarp off, or load irdma with "
                        "roce_ena=1",
                        device.hardware.value_or(Hardware{}).pci_address)};
  }
  if (device.device_file.empty()) {
    return {fmt::format("{} has no device file for verbs", device.name),
            "run `modprobe ib_uverbs`"};
  }
  if (!device.can_open_file) {
    return {fmt::format("the agent cannot open {}, the device file of {}", device.device_file,
                        device.name),
            "give its user access to that file; in a container, pass the device in"};
  }
  return why_rdma_core_is_too_old(devices, device.name, device.hardware)
      .value_or(Problem{fmt::format("no verbs provider accepts {}", device.name),
                        fmt::format("install ibverbs-providers or the vendor's provider, until "
                                    "`ibv_devinfo` lists it{}",
                                    kUseTcp)});
}

Problem why_no_gid(std::span<const std::string> active, const HostSettings& settings) {
  if (settings.gid_index) {
    return {
        fmt::format("GID {} of {} is empty or RoCEv1", *settings.gid_index, list_briefly(active)),
        "remove gid_index, so that the agent finds a RoCEv2 one"};
  }
  return {fmt::format("{} has no RoCEv2 GID that can be routed", list_briefly(active)),
          fmt::format("give its interface an {} address",
                      settings.address_family == AddressFamily::ipv6 ? "IPv6" : "IP")};
}

}  // namespace

std::optional<Problem> why_rdma_core_is_too_old(const HostDevices& devices, const std::string& name,
                                                const std::optional<Hardware>& card) {
  if (!card || !devices.rdma_core) {
    return std::nullopt;
  }
  const NicDriver& driver = nic_driver_named(card->driver);
  const auto newer =
      std::ranges::find(driver.newer_cards, card->pci_device, &NewerCard::pci_device);
  const std::uint32_t needed =
      newer != driver.newer_cards.end() ? newer->min_rdma_core : driver.min_rdma_core;
  if (*devices.rdma_core >= needed) {
    return std::nullopt;
  }
  return Problem{fmt::format("{} needs rdma-core {} or later, and this host has {}", name, needed,
                             *devices.rdma_core),
                 fmt::format("install a newer rdma-core{}", kUseTcp)};
}

Problem why_no_rdma(const HostDevices& devices, const HostSettings& settings,
                    const std::string& nic) {
  bool has_port = false;
  std::vector<std::string> active;
  for (const auto& [details, card] : devices.rdma_ports) {
    const auto device = std::ranges::find(devices.rdma_devices, details.device, &RdmaDevice::name);
    if (belongs_to(devices, nic, details.device, card) ||
        (device != devices.rdma_devices.end() && device->parent == nic)) {
      has_port = true;
      if (details.active && rdma::usable_gids(details, settings).empty()) {
        active.push_back(details.device);
      }
    }
  }
  for (const RdmaDevice& device : devices.rdma_devices) {
    const bool is_offered = std::ranges::any_of(devices.rdma_ports, [&](const RdmaPort& port) {
      return port.details.device == device.name;
    });
    if (!is_offered && belongs_to(devices, nic, device.name, device.hardware)) {
      return why_not_offered(devices, device);
    }
  }
  if (!has_port) {
    return {nic.empty() ? "no RDMA device" : fmt::format("{} has no RDMA device", nic),
            fmt::format("load the NIC's RDMA driver, until `rdma link` lists it{}", kUseTcp)};
  }
  return active.empty()
             ? Problem{"no RDMA port is active", "bring its interface up, and check its cable"}
             : why_no_gid(active, settings);
}

}  // namespace crosstalk::host
