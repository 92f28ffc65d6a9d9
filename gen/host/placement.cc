#include "gen/host/placement.h"

#include <algorithm>
#include <tuple>

#include "core/util/error.h"
#include "core/util/text.h"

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

Port port_of(const HostDevices& devices, const RdmaPort& rdma_port, const rdma::Gid& gid) {
  const rdma::PortDetails& details = rdma_port.details;
  const Interface* interface =
      details.infiniband ? interface_on(devices, rdma_port) : devices.interface(gid.interface);
  Port port = interface != nullptr ? host::port_of(*interface) : Port{};
  if (interface == nullptr) {
    add_hardware(port, rdma_port.hardware);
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
        candidates.push_back(port_of(devices, rdma_port, gid));
      }
    }
  }
  return candidates;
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
  // A NIC that the workload names takes precedence over the host's setting.
  const std::string& wanted = request.nic.empty() ? request.settings.rdma_device : request.nic;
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

Problem why_no_rdma(const HostDevices& devices, const HostSettings& settings) {
  if (devices.rdma_ports.empty()) {
    return {"no RDMA device",
            "load the NIC's RDMA driver and install ibverbs-providers, until "
            R"(`ibv_devinfo` lists it, or set transport = "tcp")"};
  }
  std::vector<std::string> active;
  for (const RdmaPort& port : devices.rdma_ports) {
    if (port.details.active) {
      active.push_back(port.details.device);
    }
  }
  if (active.empty()) {
    return {"no RDMA port is active", "bring its interface up, and check its cable"};
  }
  if (settings.gid_index) {
    return {
        fmt::format("GID {} of {} is empty or RoCEv1", *settings.gid_index, list_briefly(active)),
        "remove gid_index, so that the agent finds a RoCEv2 one"};
  }
  return {fmt::format("{} has no RoCEv2 GID that can be routed", list_briefly(active)),
          fmt::format("give its interface an {} address",
                      settings.address_family == AddressFamily::ipv6 ? "IPv6" : "IP")};
}

// Returns the interface of the control connection. It is the fallback for an agent with neither
// --nic nor RDMA ports.
Port control_port(const HostDevices& devices, const PortRequest& request) {
  const IpAddress address = IpAddress::parse(request.control_address).value_or(IpAddress{});
  constexpr std::uint32_t kLoopbackNetwork = 127;
  const bool loopback = address.is_ipv4() && address.ipv4() >> 24 == kLoopbackNetwork;
  for (const Interface& interface : devices.interfaces) {
    if (std::ranges::count(interface.addresses, address) > 0 ||
        (loopback && interface.name == "lo")) {
      Port port = host::port_of(interface);
      port.address = request.control_address;
      return port;
    }
  }
  throw Error(Problem{fmt::format("no interface has the address {}", request.control_address),
                      "start the agent with --nic"});
}

std::optional<IpAddress> address_for(const Interface& interface, const Port& port,
                                     AddressFamily family) {
  std::vector<IpAddress> addresses = interface.addresses;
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
    port.numa_node = hardware->numa_node;
  }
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
            .infiniband = interface.infiniband};
  add_hardware(port, interface.hardware);
  return port;
}

Port place_rdma(const HostDevices& devices, const PortRequest& request, Dscp dscp) {
  std::vector<Port> candidates = rdma_candidates(devices, request.settings);
  if (candidates.empty()) {
    throw Error(why_no_rdma(devices, request.settings));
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
  for (const auto& [details, hardware] : devices.rdma_ports) {
    const int forced_dscp = details.forced_traffic_class.value_or(tos_byte(dscp)) >> 2;
    if (details.device == port.rdma_device && details.number == port.rdma_port &&
        forced_dscp != dscp) {
      throw Error(Problem{
          fmt::format("{} marks all RoCE traffic with DSCP {}, not {}", details.device, forced_dscp,
                      dscp),
          fmt::format("set dscp = {}, or write -1 to /sys/class/infiniband/{}/tc/{}/traffic_class",
                      forced_dscp, details.device, details.number)});
    }
  }
  return port;
}

Port place_kernel(const HostDevices& devices, const PortRequest& request) {
  std::vector<Port> candidates = rdma_candidates(devices, request.settings);
  if (request.allowed_nics.empty() && candidates.empty()) {
    // If the RDMA ports are unusable, fail instead of flooding the management network.
    if (!devices.rdma_ports.empty()) {
      Problem problem = why_no_rdma(devices, request.settings);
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
