#include "gen/agent/options.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::agent {
namespace {

using etl::dpdk::Attachment;

std::vector<std::string> interface_names(const host::HostDevices& devices) {
  std::vector<std::string> names;
  std::ranges::transform(devices.interfaces, std::back_inserter(names), &host::Interface::name);
  return names;
}

std::optional<std::uint32_t> parse_ipv4(std::string_view text) {
  const auto address = IpAddress::parse(text);
  return address && address->is_ipv4() ? std::optional(address->ipv4()) : std::nullopt;
}

std::optional<host::Hardware> pci_device(const std::string& address) {
  return host::read_hardware("/sys/bus/pci/devices/" + address);
}

// memif corrupts frames that span its buffers.
void check_memif_buffers(const etl::dpdk::DpdkPortOption& option) {
  std::int64_t buffer = 2048;
  for (const std::string_view argument : split(option.arguments, ',')) {
    buffer = argument.starts_with("bsize=") ? parse_integer(split(argument, '=').back()).value_or(0)
                                            : buffer;
  }
  if (option.name.starts_with("net_memif") &&
      option.mtu.value_or(0) + etl::tcp::kEthernetBytes + etl::tcp::kVlanTagBytes >
          static_cast<Bytes>(buffer)) {
    fail("--dpdk-port {}: its buffers are too small for that MTU; add bsize=16384 at both ends",
         option.name);
  }
}

void identify_port(const DpdkFlags& flags, const host::HostDevices& devices,
                   etl::dpdk::DpdkPortOption& option) {
  const std::size_t comma = std::min(flags.port.find(','), flags.port.size());
  const std::string given = flags.port.substr(0, comma);
  option.arguments = flags.port.substr(std::min(comma + 1, flags.port.size()));
  const host::Interface* interface = devices.interface(given);
  if (interface != nullptr && given.find('=') == std::string::npos) {
    option.name = given;
    if (flags.address.empty() && interface->hardware && host::can_share(*interface->hardware)) {
      option.attachment = Attachment::pci;
      option.name = interface->hardware->pci_address;
      option.vlan = interface->vlan != 0 ? interface->vlan : flags.vlan;
    }
  } else if (given.starts_with("net_") || given.starts_with("virtio_user")) {
    option.attachment = Attachment::virtual_device;
    option.name = given;
    check_memif_buffers(option);
  } else {
    // lspci leaves out the domain.
    option.attachment = Attachment::pci;
    option.name = lowercase(std::ranges::count(given, ':') == 1 ? "0000:" + given : given);
    if (std::ranges::count(option.name, ':') != 2 || !pci_device(option.name)) {
      fail("--dpdk-port {}: there is no such PCI device or interface; {}", printable(given),
           suggest(given, interface_names(devices)));
    }
  }
}

void read_address(const DpdkFlags& flags, const host::HostDevices& devices,
                  etl::dpdk::DpdkPortOption& option) {
  const bool may_borrow = option.attachment == Attachment::pci &&
                          host::can_share(pci_device(option.name).value_or(host::Hardware{}));
  if (may_borrow && flags.address.empty()) {
    return;
  }
  const auto parts = split(flags.address, '/');
  const auto address = parse_ipv4(parts.front());
  const auto prefix_length = parts.size() == 2 ? parse_integer(parts.back()) : std::nullopt;
  if (!address || !prefix_length || *prefix_length < 1 || *prefix_length > 32) {
    if (option.attachment == Attachment::pci) {
      place_dpdk_port(devices, option);  // If the port cannot be used at all, report that instead.
    }
    fail(
        "--dpdk-port {} needs an IPv4 address of its own; follow it with --dpdk-address, such as "
        "198.51.100.7/24",
        option.name);
  }
  option.address = address;
  option.prefix_length = static_cast<int>(*prefix_length);
  for (const host::Interface& interface : devices.interfaces) {
    const bool borrowed =
        may_borrow && interface.hardware && interface.hardware->pci_address == option.name;
    if (!borrowed && interface.has_address(IpAddress::from_ipv4(*address))) {
      fail(
          "--dpdk-address {} belongs to {}, and the kernel would reset its connections; choose a "
          "spare address",
          flags.address, interface.name);
    }
  }
}

}  // namespace

host::DpdkPlacement place_dpdk_port(const host::HostDevices& devices,
                                    const etl::dpdk::DpdkPortOption& option) {
  return host::place_dpdk(
      devices, option,
      option.attachment == Attachment::pci ? pci_device(option.name) : std::nullopt);
}

std::vector<Problem> problems_of(std::span<const etl::dpdk::DpdkPortOption> ports) {
  const host::HostDevices devices = host::list_host_devices();
  std::vector<Problem> problems;
  for (const etl::dpdk::DpdkPortOption& option : ports) {
    try {
      host::check_hugepages(devices, std::array{place_dpdk_port(devices, option)});
    } catch (const Error& error) {
      problems.push_back(error.problem());
    }
  }
  return problems;
}

std::vector<DpdkPortInfo> describe_dpdk_ports(std::span<const etl::dpdk::DpdkPortOption> ports) {
  const host::HostDevices devices = host::list_host_devices();
  std::vector<DpdkPortInfo> described;
  for (const etl::dpdk::DpdkPortOption& option : ports) {
    try {
      described.push_back({option.name, place_dpdk_port(devices, option).port.cable});
    } catch (const Error&) {
      described.push_back({option.name});  // problems_of() gives the reason.
    }
  }
  return described;
}

void check_nic(const std::string& name) {
  const host::HostDevices devices = host::list_host_devices();
  std::vector<std::string> names = interface_names(devices);
  for (const host::RdmaDevice& device : devices.rdma_devices) {
    names.push_back(device.name);
  }
  if (std::ranges::count(names, name) == 0) {
    fail("--nic {}: there is no such interface or RDMA device; {}", printable(name),
         suggest(name, names));
  }
}

etl::dpdk::DpdkPortOption parse_dpdk_flags(const DpdkFlags& flags) {
  const host::HostDevices devices = host::list_host_devices();
  etl::dpdk::DpdkPortOption option{.mtu = flags.mtu,
                                   .vlan = flags.vlan,
                                   .cable = flags.cable,
                                   .tso = flags.tso,
                                   .lro = flags.lro};
  if (!flags.cable.empty() && devices.interface(flags.cable) == nullptr) {
    fail("--dpdk-cable {}: there is no such interface; {}", printable(flags.cable),
         suggest(flags.cable, interface_names(devices)));
  }
  identify_port(flags, devices, option);
  read_address(flags, devices, option);
  if (!flags.gateway.empty()) {
    option.gateway = parse_ipv4(flags.gateway);
    if (!option.gateway) {
      fail("--dpdk-gateway {} is not an IPv4 address", printable(flags.gateway));
    }
  }
  return option;
}

}  // namespace crosstalk::agent
