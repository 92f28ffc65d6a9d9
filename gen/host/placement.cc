#include "gen/host/placement.h"

#include <algorithm>
#include <tuple>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/host/rdma_problems.h"

namespace crosstalk::host {
namespace {

bool is_named(const Port& port, const std::string& name) {
  return name == port.name || name == port.rdma_device;
}

bool is_allowed(const Port& port, const PortRequest& request) {
  return request.allowed_nics.empty() ||
         std::ranges::any_of(request.allowed_nics,
                             [&](const std::string& name) { return is_named(port, name); });
}

// Returns the IPoIB interface of an InfiniBand port.
const Interface* interface_on(const HostDevices& devices, const RdmaPort& rdma_port) {
  const auto found = std::ranges::find_if(devices.interfaces, [&](const Interface& interface) {
    return interface.infiniband && interface.hardware && rdma_port.hardware &&
           interface.hardware->pci_address == rdma_port.hardware->pci_address;
  });
  return found == devices.interfaces.end() ? nullptr : &*found;
}

// Two limited members of a partition cannot talk to each other, so a full membership is preferred.
void choose_partition(std::span<const std::uint16_t> keys, const HostSettings& settings,
                      Port& port) {
  constexpr std::uint16_t kFullMember = 0x8000;
  const auto full = std::ranges::find_if(keys, [](std::uint16_t key) { return key > kFullMember; });
  port.pkey_index = settings.pkey_index.value_or(full == keys.end() ? 0 : full - keys.begin());
  port.partition = port.pkey_index < keys.size() ? keys[port.pkey_index] & (kFullMember - 1) : 0;
}

// An InfiniBand port may have no interface. With Socket Direct, two devices are one physical port.
std::string infiniband_cable_of(const HostDevices& devices, const RdmaPort& rdma_port) {
  const RdmaPort& first = *std::ranges::find_if(devices.rdma_ports, [&](const RdmaPort& other) {
    return &other == &rdma_port ||
           (other.hardware && rdma_port.hardware && !other.hardware->card_port.empty() &&
            other.hardware->card_port == rdma_port.hardware->card_port &&
            other.details.number == rdma_port.details.number);
  });
  const Interface* interface = interface_on(devices, first);
  return interface != nullptr && !interface->cable.empty() ? interface->cable
                                                           : first.details.device;
}

Port port_of(const HostDevices& devices, const RdmaPort& rdma_port, const rdma::Gid& gid,
             const HostSettings& settings) {
  const rdma::PortDetails& details = rdma_port.details;
  const Interface* interface =
      details.infiniband ? interface_on(devices, rdma_port) : devices.interface(gid.interface);
  Port port = interface != nullptr ? host::port_of(*interface) : Port{};
  // An RDMA device is one card, even if its interface is a bond.
  if (!details.software) {
    add_hardware(port, rdma_port.hardware);
  }
  if (details.infiniband) {
    port.cable = infiniband_cable_of(devices, rdma_port);
    choose_partition(details.partition_keys, settings, port);
  } else if (interface == nullptr) {
    port.cable = details.device;
  }
  // Soft-RoCE reports a false rate, and a bond's real rate is that of its interface.
  if (!details.software && (details.infiniband || !port.link_rate)) {
    port.link_rate = details.rate;
  }
  port.address = gid.address.text();
  port.driver = details.software ? "rxe" : port.driver;
  port.mtu = details.mtu;
  port.ipv6 = !details.infiniband && !gid.address.is_ipv4();
  port.emulated = details.software;
  port.rdma_device = details.device;
  port.rdma_port = details.number;
  port.gid_index = gid.index;
  port.infiniband = details.infiniband;
  port.firmware = port.firmware.empty() && !details.software ? details.firmware : port.firmware;
  port.nic_clock = details.has_completion_timestamps;
  return port;
}

// Returns a candidate for each usable GID of each active port, with the preferred GIDs first.
std::vector<Port> rdma_candidates(const HostDevices& devices, const HostSettings& settings) {
  std::vector<Port> candidates;
  for (const RdmaPort& rdma_port : devices.rdma_ports) {
    for (const rdma::Gid& gid : rdma::usable_gids(rdma_port.details, settings)) {
      if (rdma_port.details.active) {
        candidates.push_back(port_of(devices, rdma_port, gid, settings));
      }
    }
  }
  return candidates;
}

// A NIC that the workload names takes precedence over the host's setting.
const std::string& wanted_nic(const PortRequest& request) {
  return request.nic.empty() ? request.settings.rdma_device : request.nic;
}

Problem why_not_loaded(const PortRequest& request, const std::string& management_port) {
  if (request.in_pod) {
    return {fmt::format("{} is the pod's control interface, and no other port has RDMA",
                        management_port),
            "give the pod a fabric interface, or name the port to load with --agent-flags '--nic "
            "IFACE'"};
  }
  return {fmt::format("{} looks like the management port, since it carries the control "
                      "connection and the host has a faster NIC",
                      management_port),
          "start the agent with --nic for the port to load"};
}

// The management port carries load only if the user names it.
void remove_management_port(const HostDevices& devices, const PortRequest& request,
                            std::vector<Port>& candidates) {
  if (request.allowed_nics.empty() && wanted_nic(request).empty() && !candidates.empty()) {
    const std::string first = candidates.front().name;
    std::erase_if(candidates, [&](const Port& port) {
      return is_management_port(devices, request, port.name);
    });
    if (candidates.empty() && request.in_pod) {
      throw Error(why_not_loaded(request, first));
    }
  }
}

// Explains the NIC that was asked for, if there is one.
Problem why_no_rdma(const HostDevices& devices, const PortRequest& request) {
  const bool names_one = wanted_nic(request).empty() && request.allowed_nics.size() == 1;
  return host::why_no_rdma(devices, request.settings,
                           names_one ? request.allowed_nics.front() : wanted_nic(request));
}

// Whether the NIC that was asked for exists and is allowed, but is not among the candidates.
bool lacks_wanted_nic(const HostDevices& devices, const PortRequest& request,
                      std::span<const Port> candidates) {
  const std::string& wanted = wanted_nic(request);
  const bool is_known =
      request.allowed_nics.empty()
          ? devices.interface(wanted) != nullptr ||
                std::ranges::count(devices.rdma_devices, wanted, &RdmaDevice::name) > 0
          : std::ranges::count(request.allowed_nics, wanted) > 0;
  return std::ranges::none_of(candidates, [&](const Port& port) {
    return is_known ? is_named(port, wanted) : is_allowed(port, request);
  });
}

void check_chosen_rdma_port(const HostDevices& devices, const Port& port, Dscp dscp) {
  for (const auto& [details, hardware] : devices.rdma_ports) {
    if (details.device != port.rdma_device || details.number != port.rdma_port) {
      continue;
    }
    if (const auto problem = why_rdma_core_is_too_old(devices, details.device, hardware);
        problem && !details.software) {
      throw Error(*problem);
    }
    if (const int forced_dscp = details.forced_traffic_class.value_or(tos_byte(dscp)) >> 2;
        forced_dscp != dscp) {
      throw Error(Problem{
          fmt::format("{} marks all RoCE traffic with DSCP {}, not {}", details.device, forced_dscp,
                      dscp),
          fmt::format("set dscp = {}, or write -1 to /sys/class/infiniband/{}/tc/{}/traffic_class",
                      forced_dscp, details.device, details.number)});
    }
    if (port.partition == 0 && !details.partition_keys.empty()) {
      throw Error(
          Problem{fmt::format("{} has no partition at index {}", details.device, port.pkey_index),
                  fmt::format("see /sys/class/infiniband/{}/ports/{}/pkeys, and correct pkey_index",
                              details.device, details.number)});
    }
  }
}

Port choose(std::vector<Port> candidates, const PortRequest& request, std::string_view what) {
  std::vector<std::string> available;
  std::erase_if(candidates, [&](const Port& port) { return !is_allowed(port, request); });
  for (const Port& port : candidates) {
    for (const std::string& name : {port.name, port.rdma_device}) {
      if (!name.empty() && std::ranges::find(available, name) == available.end()) {
        available.push_back(name);
      }
    }
  }
  if (candidates.empty()) {
    throw Error(Problem{
        fmt::format("no {} among the agent's ports ({})", what, list_briefly(request.allowed_nics)),
        "restart it with --nic for a port that has one"});
  }
  const std::string& wanted = wanted_nic(request);
  std::erase_if(candidates,
                [&](const Port& port) { return !wanted.empty() && !is_named(port, wanted); });
  if (candidates.empty()) {
    throw Error(
        Problem{fmt::format("{} is not one of the ports that this agent may load", quote(wanted)),
                suggest(wanted, available)});
  }
  return *std::ranges::min_element(candidates, {}, [](const Port& port) {
    return std::tuple(-port.link_rate.value_or(BitRate{}).per_second, port.rdma_device);
  });
}

// Chooses an interface in the requested VRF: one of the agent's ports, or a VLAN on one.
Port choose_in_vrf(const HostDevices& devices, std::span<const Port> ports,
                   const PortRequest& request) {
  for (const Interface& interface : devices.interfaces) {
    const auto carries_it = [&](const Port& port) {
      return is_allowed(port, request) &&
             (port.name == interface.name || port.name == interface.cable);
    };
    const bool requested =
        request.nic.empty() || request.nic == interface.name || request.nic == interface.cable;
    if (interface.vrf == request.vrf && requested && std::ranges::any_of(ports, carries_it)) {
      return host::port_of(interface);
    }
  }
  throw Error(Problem{fmt::format("none of the agent's ports, nor a VLAN on one, is in the VRF {}",
                                  quote(request.vrf)),
                      "see `ip vrf show`, or give the agent its interface with --nic"});
}

// NCCL_IB_HCA is a list of NAME[:PORT]. Each name is a prefix, unless the list begins with "=". A
// leading "^" makes it a list of ports to exclude.
bool passes_filter(const Port& port, std::string_view filter) {
  const bool avoids = filter.starts_with('^');
  filter.remove_prefix(avoids ? 1 : 0);
  const bool exact = filter.starts_with('=');
  filter.remove_prefix(exact ? 1 : 0);
  return avoids != std::ranges::any_of(split(filter, ','), [&](std::string_view item) {
           const auto parts = split(trim(item), ':');
           const std::string_view name = parts.front();
           return !name.empty() &&
                  (exact ? port.rdma_device == name : port.rdma_device.starts_with(name)) &&
                  (parts.size() == 1 || parse_integer(parts[1]) == port.rdma_port);
         });
}

// Returns the interface of the control connection. An agent with neither --nic nor RDMA devices
// uses it, unless it is a management port.
Port control_port(const HostDevices& devices, const PortRequest& request) {
  const IpAddress address = IpAddress::parse(request.control_address).value_or(IpAddress{});
  constexpr std::uint32_t kLoopbackNetwork = 127;
  const bool loopback = address.is_ipv4() && address.ipv4() >> 24 == kLoopbackNetwork;
  for (const Interface& interface : devices.interfaces) {
    if (interface.has_address(address) || (loopback && interface.name == "lo")) {
      Port port = host::port_of(interface);
      port.address = request.control_address;
      if (is_management_port(devices, request, port.name)) {
        throw Error(why_not_loaded(request, port.name));
      }
      return port;
    }
  }
  throw Error(Problem{request.control_address.empty()
                          ? "no port has RDMA"
                          : fmt::format("no interface has the address {}", request.control_address),
                      "start the agent with --nic"});
}

std::optional<IpAddress> address_for(const Interface& interface, const Port& port,
                                     AddressFamily family) {
  std::vector<IpAddress> addresses;
  std::ranges::transform(interface.addresses, std::back_inserter(addresses),
                         &InterfaceAddress::address);
  std::ranges::stable_partition(addresses, &IpAddress::is_ipv4);
  // Prefer the address by which the port was chosen: its GID's, or the control connection's.
  if (const auto own = IpAddress::parse(port.address); own && !port.infiniband) {
    addresses.insert(addresses.begin(), *own);
  }
  const auto found = std::ranges::find_if(
      addresses, [&](const IpAddress& each) { return is_of_family(each, family); });
  return found == addresses.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

void add_hardware(Port& port, const std::optional<Hardware>& hardware) {
  if (hardware) {
    port.driver = hardware->driver;
    port.pci_address = hardware->pci_address;
    port.pcie_rate = hardware->pcie_rate;
    port.pcie_lanes = hardware->pcie_lanes;
    port.pcie_max_lanes = hardware->pcie_max_lanes;
    port.pcie_uplinks = hardware->pcie_uplinks;
    port.numa_node = hardware->numa_node;
  }
}

bool is_management_port(const HostDevices& devices, const PortRequest& request,
                        std::string_view interface) {
  const Interface* own = devices.interface(interface);
  const IpAddress address = IpAddress::parse(request.control_address).value_or(IpAddress{});
  if (own == nullptr || !own->has_address(address)) {
    return false;
  }
  if (request.in_pod || !own->hardware) {
    return request.in_pod;
  }
  // A port that is down reports no speed, but its card's PCIe link shows what it is for.
  const auto has_wider_card = [&](const RdmaDevice& device) {
    return device.hardware && own->hardware->pcie_rate &&
           device.hardware->pcie_rate > own->hardware->pcie_rate;
  };
  return std::ranges::any_of(devices.rdma_devices, has_wider_card) ||
         std::ranges::any_of(devices.interfaces, [&](const Interface& other) {
           return own->link_rate && other.link_rate > own->link_rate;
         });
}

Port port_of(const Interface& interface) {
  Port port{.name = interface.name,
            .cable = interface.cable.empty() ? interface.name : interface.cable,
            .driver = "virtual",
            .firmware = interface.firmware,
            .qos = interface.qos,
            .mtu = interface.mtu,
            .vlan = interface.vlan != 0,
            .emulated = !interface.hardware || interface.hardware->driver == "virtio_net",
            .link_rate = interface.link_rate,
            .bond_members = interface.bond_members,
            .link_pause = interface.link_pause,
            .infiniband = interface.infiniband};
  add_hardware(port, interface.hardware);
  return port;
}

Port place_rdma(const HostDevices& devices, const PortRequest& request, Dscp dscp) {
  std::vector<Port> candidates = rdma_candidates(devices, request.settings);
  if (request.settings.rdma_filter.empty() || request.in_pod) {
    remove_management_port(devices, request, candidates);
  }
  if (lacks_wanted_nic(devices, request, candidates)) {
    throw Error(why_no_rdma(devices, request));
  }
  if (const std::string& filter = request.settings.rdma_filter; !filter.empty()) {
    const std::string example = candidates.front().rdma_device;
    std::erase_if(candidates, [&](const Port& port) { return !passes_filter(port, filter); });
    if (candidates.empty()) {
      throw Error(
          Problem{fmt::format("NCCL_IB_HCA={} leaves no active RDMA port", printable(filter)),
                  fmt::format("unset it, or name one such as {}", example)});
    }
  }
  Port port = choose(candidates, request, "active RDMA device with a RoCEv2 GID");
  port.nic_clock &= request.settings.nic_clock;
  check_chosen_rdma_port(devices, port, dscp);
  return port;
}

Port place_kernel(const HostDevices& devices, const PortRequest& request) {
  std::vector<Port> candidates = rdma_candidates(devices, request.settings);
  remove_management_port(devices, request, candidates);
  if (request.allowed_nics.empty() && lacks_wanted_nic(devices, request, candidates)) {
    // If the RDMA devices are unusable, fail instead of flooding the management network.
    if (!devices.rdma_ports.empty() || !devices.rdma_devices.empty()) {
      Problem problem = why_no_rdma(devices, request);
      problem.remedy += ". To send TCP from another port, start the agent with --nic";
      throw Error(problem);
    }
    candidates.push_back(control_port(devices, request));
  }
  for (const std::string& name : request.allowed_nics) {
    const Interface* interface = devices.interface(name);
    if (interface != nullptr && std::ranges::count(candidates, name, &Port::name) == 0) {
      candidates.push_back(port_of(*interface));
    }
  }
  const Port chosen = request.vrf.empty() ? choose(candidates, request, "network interface")
                                          : choose_in_vrf(devices, candidates, request);
  const Interface* interface = devices.interface(chosen.name);
  const auto address = interface != nullptr
                           ? address_for(*interface, chosen, request.settings.address_family)
                           : std::nullopt;
  if (!address || !interface->up) {
    throw Error(Problem{
        fmt::format("{} cannot carry TCP: it is down, or has no IP address of the required family",
                    chosen.name.empty() ? chosen.rdma_device : chosen.name),
        "bring it up and give it an address, or give the agent another --nic"});
  }
  Port port = port_of(*interface);
  port.address = address->text();
  port.ipv6 = !address->is_ipv4();
  port.congestion_control = devices.congestion_control;
  return port;
}

}  // namespace crosstalk::host
