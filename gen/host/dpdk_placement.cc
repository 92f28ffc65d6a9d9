#include "gen/host/dpdk_placement.h"

#include <algorithm>
#include <map>

#include "core/model/nic_drivers.h"
#include "core/net/handshake.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/dpdk/environment.h"

namespace crosstalk::host {
namespace {

using etl::dpdk::Attachment;
using etl::dpdk::DpdkPortOption;

constexpr std::uint32_t kEthernetMtu = 1500;
constexpr std::uint32_t kMaxMtu = 9600;
constexpr Bytes kHugePage = 2 * kMiB;
constexpr std::string_view kMellanox = "0x15b3";
constexpr std::string_view kIntel = "0x8086";

bool is_userspace_driver(const std::string& driver) {
  return driver == "vfio-pci" || driver == "uio_pci_generic" || driver == "igb_uio";
}

// Returns the device's interfaces, including their VLANs.
std::vector<const Interface*> interfaces_on(const HostDevices& devices,
                                            const std::string& pci_address) {
  std::vector<const Interface*> found;
  for (const Interface& interface : devices.interfaces) {
    if (interface.hardware && interface.hardware->pci_address == pci_address) {
      found.push_back(&interface);
    }
  }
  return found;
}

// Describes a use of the device that rebinding it would break. Empty if there is none.
std::string kernel_use_of(const HostDevices& devices, const std::string& pci_address) {
  const auto interfaces = interfaces_on(devices, pci_address);
  for (const Interface* interface : interfaces) {
    if (!interface->addresses.empty()) {
      return fmt::format("{} has the address {}", interface->name,
                         interface->addresses.front().address.text());
    }
    if (interface->enslaved) {
      return interface->name + " is part of a bond or bridge";
    }
  }
  for (const RdmaDevice& rdma : devices.rdma_devices) {
    if ((rdma.hardware && rdma.hardware->pci_address == pci_address) ||
        std::ranges::count(interfaces, rdma.parent, &Interface::name) > 0) {
      return "it carries the RDMA device " + rdma.name;
    }
  }
  return {};
}

[[noreturn]] void refuse_port_in_use(const Hardware& device, const std::string& use) {
  const std::string alternative =
      device.max_virtual_functions == 0
          ? "another port"
          : fmt::format(
                "a virtual function of it (`echo 1 > /sys/bus/pci/devices/{}/sriov_numvfs`)",
                device.pci_address);
  throw Error(Problem{
      fmt::format("the kernel is using {}, so DPDK cannot take it over: {}", device.pci_address,
                  use),
      fmt::format("give --dpdk-port {}, or run with `--set shuffle.engine=kernel`", alternative)});
}

void check_driver(const HostDevices& devices, const Hardware& device) {
  const bool mellanox = device.vendor == kMellanox;
  if (mellanox ? can_share(device) : is_userspace_driver(device.driver)) {
    return;
  }
  if (const std::string use = kernel_use_of(devices, device.pci_address); !use.empty()) {
    refuse_port_in_use(device, use);
  }
  throw Error(Problem{fmt::format("{} is bound to {}, and DPDK needs {}", device.pci_address,
                                  device.driver.empty() ? "no driver" : device.driver,
                                  mellanox ? "mlx5_core" : "vfio-pci"),
                      fmt::format("run `modprobe {0} && dpdk-devbind.py --bind={0} {1}`",
                                  mellanox ? "mlx5_core" : "vfio-pci", device.pci_address)});
}

void check_borrowed_ports(const HostDevices& devices) {
  const PortRange borrowed{kSharedAddressPorts.listening.first, kSharedAddressPorts.source.last};
  const auto covers = [&](const PortRange& range) {
    return range.first <= borrowed.first && range.last >= devices.ephemeral_ports.last;
  };
  if (devices.ephemeral_ports.last >= borrowed.first &&
      std::ranges::none_of(devices.reserved_ports, covers)) {
    std::string reserved;
    for (const PortRange& range : devices.reserved_ports) {
      reserved += fmt::format("{}-{},", range.first, range.last);
    }
    throw Error(Problem{
        fmt::format("the kernel may assign TCP ports {} to {}, which a shared DPDK port needs",
                    borrowed.first, borrowed.last),
        fmt::format("run `sysctl net.ipv4.ip_local_reserved_ports={}{}-{}`", reserved,
                    borrowed.first, borrowed.last)});
  }
}

// The kernel keeps handling ARP, so DPDK can be reached only at one of the kernel's addresses.
void borrow_address(const HostDevices& devices, const DpdkPortOption& option,
                    const Hardware& device, DpdkPlacement& placement) {
  for (const Interface* interface : interfaces_on(devices, device.pci_address)) {
    for (const auto& [address, prefix_length] : interface->addresses) {
      if (address.is_ipv4() && option.address.value_or(address.ipv4()) == address.ipv4() &&
          option.vlan.value_or(interface->vlan) == interface->vlan) {
        check_borrowed_ports(devices);
        placement.spec.shared_interface = interface->name;
        placement.spec.identity = {
            .address = address.ipv4(), .mtu = interface->mtu, .vlan = interface->vlan};
        return;
      }
    }
  }
  throw Error(
      Problem{fmt::format("{} is in use ({}), so DPDK must borrow one of its IPv4 addresses",
                          device.pci_address, kernel_use_of(devices, device.pci_address)),
              "leave out --dpdk-address and --dpdk-vlan, or give --dpdk-port a virtual function"});
}

// The kernel keeps its interface, and DPDK shares that interface's MTU and link.
void place_beside_kernel(const HostDevices& devices, const DpdkPortOption& option,
                         const Hardware& device, DpdkPlacement& placement) {
  const auto interfaces = interfaces_on(devices, device.pci_address);
  if (std::ranges::any_of(interfaces, &Interface::enslaved)) {
    refuse_port_in_use(device, kernel_use_of(devices, device.pci_address));
  }
  const auto untagged = std::ranges::find(interfaces, 0, &Interface::vlan);
  if (untagged == interfaces.end() || (*untagged)->infiniband) {
    throw Error(
        Problem{fmt::format("{} has no Ethernet interface here", device.pci_address),
                "give --dpdk-port another port, or run with `--set shuffle.engine=kernel`"});
  }
  const Interface& interface = **untagged;
  if (option.mtu.value_or(0) > interface.mtu) {
    throw Error(Problem{
        fmt::format("{} shares its MTU of {} with the kernel", interface.name, interface.mtu),
        fmt::format("leave out --dpdk-mtu, or run `ip link set {} mtu {}`", interface.name,
                    option.mtu.value_or(0))});
  }
  etl::tcp::Identity& identity = placement.spec.identity;
  placement.port.cable = interface.cable;
  identity.mtu = interface.mtu;
  placement.spec.kernel_mtu = interface.mtu;
  if (std::ranges::any_of(interfaces,
                          [](const Interface* each) { return !each->addresses.empty(); })) {
    borrow_address(devices, option, device, placement);
  }
  identity.mtu = std::min(identity.mtu, option.mtu.value_or(kMaxMtu));
}

// The physical functions of Intel's 800 series, by their ranges of PCI device IDs.
bool needs_ice_package(const Hardware& device) {
  constexpr auto kRanges =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"0x124c", "0x124f"},
                                                                    {"0x12d1", "0x12de"},
                                                                    {"0x151d", "0x151d"},
                                                                    {"0x1591", "0x159b"},
                                                                    {"0x188a", "0x189a"},
                                                                    {"0x579c", "0x579f"}});
  return device.vendor == kIntel && std::ranges::any_of(kRanges, [&](const auto& range) {
           return device.pci_device >= range.first && device.pci_device <= range.second;
         });
}

void place_pci(const HostDevices& devices, const DpdkPortOption& option, const Hardware& device,
               DpdkPlacement& placement) {
  check_driver(devices, device);
  if (needs_ice_package(device) && !devices.has_ice_package &&
      std::ranges::count(split(option.arguments, ','), "safe-mode-support=1") == 0) {
    throw Error(Problem{
        fmt::format("DPDK cannot open {} without Intel's DDP package", device.pci_address),
        "install /lib/firmware/intel/ice/ddp/ice.pkg, which Debian has in firmware-misc-nonfree, "
        "or give --dpdk-port a virtual function"});
  }
  add_hardware(placement.port, device);
  placement.port.cable = device.cable;
  if (can_share(device)) {
    place_beside_kernel(devices, option, device, placement);
  }
}

void place_packet_socket(const HostDevices& devices, const DpdkPortOption& option,
                         DpdkPlacement& placement) {
  const Interface* interface = devices.interface(option.name);
  if (interface == nullptr || !interface->up) {
    throw Error(Problem{fmt::format("the DPDK port {} is down", option.name),
                        fmt::format("run `ip link set {} up`, and check its cable", option.name)});
  }
  placement.port = port_of(*interface);
  placement.spec.identity.mtu = std::min(interface->mtu, option.mtu.value_or(kMaxMtu));
}

[[noreturn]] void refuse_hugepages(const HostDevices& devices, std::optional<std::uint32_t> node,
                                   const std::string& port, Bytes needed, Bytes free) {
  Bytes pages = divide_up(needed - free, kHugePage);
  for (const HugePages& pool : devices.hugepages) {
    pages += pool.page_bytes == kHugePage && node.value_or(pool.node) == pool.node ? pool.total : 0;
  }
  throw Error(
      Problem{fmt::format("{} needs {} of free hugepages{}, and there {}", port,
                          format_size(needed), node ? fmt::format(" on NUMA node {}", *node) : "",
                          free == 0 ? "are none" : "is " + format_size(free)),
              fmt::format("run `echo {} > {}/hugepages/hugepages-2048kB/nr_hugepages`", pages,
                          node ? fmt::format("/sys/devices/system/node/node{}", *node)
                               : "/sys/kernel/mm")});
}

}  // namespace

bool can_share(const Hardware& hardware) {
  return nic_driver_named(hardware.driver).dpdk_shares_port;
}

DpdkPlacement place_dpdk(const HostDevices& devices, const DpdkPortOption& option,
                         const std::optional<Hardware>& device) {
  DpdkPlacement placement{.spec = {.name = option.name,
                                   .attachment = option.attachment,
                                   .arguments = option.arguments,
                                   .identity = {.address = option.address.value_or(0),
                                                .prefix_length = option.prefix_length,
                                                .gateway = option.gateway,
                                                .mtu = option.mtu.value_or(kEthernetMtu),
                                                .vlan = option.vlan.value_or(0)},
                                   .allows_tso = option.tso,
                                   .allows_lro = option.lro}};
  if (option.attachment == Attachment::packet_socket) {
    place_packet_socket(devices, option, placement);
  } else if (option.attachment == Attachment::pci) {
    if (!device) {
      throw Error(Problem{fmt::format("the PCI device {} is no longer present", option.name),
                          "see `lspci` and the kernel's log"});
    }
    place_pci(devices, option, *device, placement);
  }
  const etl::tcp::Identity& identity = placement.spec.identity;
  if (identity.address == 0) {
    throw Error(Problem{fmt::format("the DPDK port {} has no IPv4 address", option.name),
                        "restart the agent with --dpdk-address"});
  }
  Port& port = placement.port;
  port.name = option.name;
  if (const Interface* kernel_interface =
          devices.interface(option.cable.empty() ? port.cable : option.cable)) {
    port.cable = port_of(*kernel_interface).cable;
    port.qos = kernel_interface->qos;
    port.bond_members = kernel_interface->bond_members;
  }
  port.cable = port.cable.empty() ? port.name : port.cable;
  port.address = IpAddress::from_ipv4(identity.address).text();
  port.mtu = identity.mtu;
  port.vlan |= identity.vlan != etl::tcp::kUntagged;
  // A virtual port's results say nothing about a real NIC.
  port.emulated = option.attachment != Attachment::pci;
  port.shared = !placement.spec.shared_interface.empty();
  return placement;
}

void check_hugepages(const HostDevices& devices, std::span<const DpdkPlacement> placements) {
  const bool any_pci = std::ranges::any_of(placements, [](const DpdkPlacement& each) {
    return each.spec.attachment == Attachment::pci;
  });
  std::map<std::optional<std::uint32_t>, Bytes> needs;
  for (const auto& [spec, port] : any_pci ? placements : placements.first(0)) {
    Bytes& needed = needs.try_emplace(port.numa_node, etl::dpdk::kEnvironmentBytes).first->second;
    needed = round_up(needed + etl::dpdk::memory_bound(spec), kHugePage);
    Bytes free = 0;
    for (const HugePages& pool : devices.hugepages) {
      free += port.numa_node.value_or(pool.node) == pool.node ? pool.free * pool.page_bytes : 0;
    }
    if (free < needed) {
      refuse_hugepages(devices, port.numa_node, port.name, needed, free);
    }
  }
}

}  // namespace crosstalk::host
