#include "gen/host/host_info.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/host/cores.h"
#include "gen/host/cpu_limit.h"

namespace crosstalk::host {
namespace {

// Returns the limit on locked memory, or nothing if it is unlimited.
std::optional<Bytes> lockable_memory() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  // Within a user namespace, as in a rootless container, the capability does not lift the limit.
  const bool in_initial_namespace =
      read_first_line("/proc/self/uid_map").value_or("").ends_with(" 4294967295");
  const bool exempt = in_initial_namespace && ::syscall(SYS_capget, &header, sets.data()) == 0 &&
                      (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
  rlimit limit{};
  if (exempt || ::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
    return std::nullopt;
  }
  return limit.rlim_cur;
}

// Every RDMA device, usable or not, but for the management port's.
std::vector<std::string> default_nics(const HostDevices& devices, const PortRequest& request) {
  std::set<std::string> names;
  for (const RdmaDevice& device : devices.rdma_devices) {
    names.insert(device.name);
  }
  for (const RdmaPort& port : devices.rdma_ports) {
    names.insert(port.details.device);
    if ((request.settings.rdma_filter.empty() || request.in_pod) &&
        std::ranges::any_of(port.details.gids, [&](const rdma::Gid& gid) {
          return is_management_port(devices, request, gid.interface);
        })) {
      names.erase(port.details.device);
    }
  }
  return {names.begin(), names.end()};
}

// Linux answers ARP for any of its addresses on every interface, unless it is told not to. Peers
// may then send to the wrong port, which is known as ARP flux.
std::vector<std::string> others_that_answer_arp(const HostDevices& devices, const Interface& own,
                                                const IpAddress& address) {
  std::vector<std::string> names;
  for (const Interface& other : devices.interfaces) {
    const auto shares_subnet = [&](const InterfaceAddress& each) {
      return each.subnet_contains(address);
    };
    if (&other != &own && other.up && other.answers_any_arp && other.vrf == own.vrf &&
        !other.infiniband && other.name != "lo" && address.is_ipv4() &&
        std::ranges::any_of(other.addresses, shares_subnet)) {
      names.push_back(other.name);
    }
  }
  return names;
}

void describe_interface(const HostDevices& devices, PortInfo& port) {
  const Port chosen = port.rdma && !port.rdma->infiniband ? *port.rdma : port.tcp.value_or(Port{});
  if (const Interface* interface = devices.interface(chosen.name)) {
    port.addresses = interface->addresses;
    port.is_virtual_function = interface->hardware && interface->hardware->is_virtual_function;
    port.also_answer_arp = others_that_answer_arp(
        devices, *interface, IpAddress::parse(chosen.address).value_or(IpAddress{}));
  }
}

}  // namespace

std::vector<PortInfo> collect_port_info(const HostDevices& devices, PortRequest request,
                                        std::vector<std::string> nics, Dscp roce_dscp) {
  nics = nics.empty() ? request.allowed_nics : nics;
  nics = nics.empty() ? default_nics(devices, request) : nics;
  // An empty name selects the control interface.
  nics.resize(std::max<std::size_t>(nics.size(), 1));

  std::vector<PortInfo> ports;
  for (const std::string& nic : nics) {
    request.nic = nic;
    PortInfo& port = ports.emplace_back(PortInfo{.name = nic});
    try {
      port.rdma = place_rdma(devices, request, roce_dscp);
    } catch (const Error& error) {
      port.why_no_rdma = error.problem();
    }
    try {
      port.tcp = place_kernel(devices, request);
    } catch (const Error& error) {
      port.why_no_tcp = error.problem();
    }
    for (std::optional<Port>* side : {&port.rdma, &port.tcp}) {
      if (*side && request.settings.link_rate) {
        (*side)->link_rate = request.settings.link_rate;
      }
    }
    describe_interface(devices, port);
    if (!port.rdma && !port.tcp && devices.link_is_down(nic)) {
      port.why_no_rdma = port.why_no_tcp =
          Problem{"its link is down", "bring it up, and check its cable"};
    }
  }
  return ports;
}

std::uint32_t count_usable_ports(const PortRequest& request) {
  return static_cast<std::uint32_t>(
      std::ranges::count_if(collect_port_info(list_host_devices(), request, {}, 0),
                            [](const PortInfo& port) { return port.rdma || port.tcp; }));
}

HostInfo collect_host_info(const PortRequest& request, const std::vector<std::string>& nics,
                           Dscp roce_dscp) {
  const HostDevices devices = list_host_devices();
  HostInfo host_info{collect_port_info(devices, request, nics, roce_dscp), lockable_memory()};
  host_info.in_pod = request.in_pod;
  if (const auto limit = cpu_limit();
      limit && *limit < static_cast<double>(usable_cores().size())) {
    host_info.cpu_limit = limit;
  }
  std::error_code ignored;
  host_info.network_id = read_first_line("/proc/sys/kernel/random/boot_id").value_or("") +
                         std::filesystem::read_symlink("/proc/self/ns/net", ignored).string();
  for (const HugePages& pool : devices.hugepages) {
    host_info.hugepages += pool.total * pool.page_bytes;
  }
  return host_info;
}

}  // namespace crosstalk::host
