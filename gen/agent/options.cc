#include "gen/agent/options.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "gen/host/placement.h"

namespace crosstalk::agent {
namespace {

std::vector<std::string> interface_names(const host::Survey& survey) {
  std::vector<std::string> names;
  std::ranges::transform(survey.interfaces, std::back_inserter(names), &host::Interface::name);
  return names;
}

std::optional<std::uint32_t> parse_ipv4(std::string_view text) {
  const auto address = IpAddress::parse(text);
  return address && address->is_ipv4() ? std::optional(address->ipv4()) : std::nullopt;
}

std::string checked_port_name(const std::string& given, const host::Survey& survey) {
  if (survey.interface(given) != nullptr && given.find_first_of(",=") == std::string::npos) {
    return given;
  }
  // lspci leaves out the domain.
  std::string address = lowercase(std::ranges::count(given, ':') == 1 ? "0000:" + given : given);
  if (!is_pci_address(address) || !host::read_hardware("/sys/bus/pci/devices/" + address)) {
    fail("--dpdk-port {}: there is no such PCI device or interface; {}", printable(given),
         suggest(given, interface_names(survey)));
  }
  return address;
}

}  // namespace

bool is_pci_address(const std::string& name) { return std::ranges::count(name, ':') == 2; }

void check_nic(const std::string& name) {
  const host::Survey survey = host::survey_host();
  std::vector<std::string> names = interface_names(survey);
  for (const host::RdmaPort& port : survey.rdma_ports) {
    names.push_back(port.facts.device);
  }
  if (std::ranges::count(names, name) == 0) {
    fail("--nic {}: there is no such interface or RDMA device; {}", printable(name),
         suggest(name, names));
  }
}

control::DpdkPortOption parse_dpdk_flags(const DpdkFlags& flags) {
  const host::Survey survey = host::survey_host();
  control::DpdkPortOption option{.name = checked_port_name(flags.port, survey), .mtu = flags.mtu};

  const auto parts = split(flags.address, '/');
  const auto address = parse_ipv4(parts.front());
  const auto prefix_length = parts.size() == 2 ? parse_integer(parts.back()) : std::nullopt;
  if (!address || !prefix_length || *prefix_length < 1 || *prefix_length > 32) {
    fail(
        "--dpdk-port {} needs an IPv4 address of its own; follow it with --dpdk-address, such as "
        "198.51.100.7/24",
        option.name);
  }
  option.address = *address;
  option.prefix_length = static_cast<int>(*prefix_length);
  for (const host::Interface& interface : survey.interfaces) {
    if (std::ranges::count(interface.addresses, IpAddress::from_ipv4(*address)) > 0) {
      fail(
          "--dpdk-address {} belongs to {}, and the kernel would reset its connections; choose a "
          "spare address",
          flags.address, interface.name);
    }
  }
  if (!flags.gateway.empty()) {
    option.gateway = parse_ipv4(flags.gateway);
    if (!option.gateway) {
      fail("--dpdk-gateway {} is not an IPv4 address", printable(flags.gateway));
    }
  }
  return option;
}

}  // namespace crosstalk::agent
