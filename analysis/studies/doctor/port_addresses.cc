#include "analysis/studies/doctor/port_addresses.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A port that has an IP address, and the address that it sends from.
struct AddressedPort {
  const PreflightRow* row = nullptr;
  IpAddress address;
  std::string interface;
};

std::vector<AddressedPort> addressed_ports(std::span<const PreflightRow> rows) {
  std::vector<AddressedPort> ports;
  for (const PreflightRow& row : rows) {
    const Port port = row.preferred_port();
    if (const auto address = IpAddress::parse(port.address); address && !port.infiniband) {
      ports.push_back({&row, *address, port.name});
    }
  }
  return ports;
}

std::optional<Problem> missing_ipv4(const AddressedPort& port,
                                    std::span<const AddressedPort> rail) {
  const auto with_ipv4 =
      std::ranges::count_if(rail, [](const AddressedPort& each) { return each.address.is_ipv4(); });
  if (port.address.is_ipv4() || 2 * with_ipv4 < std::ssize(rail)) {
    return std::nullopt;
  }
  return Problem{
      fmt::format("{} has no IPv4 address, unlike the other hosts' ports", port.interface),
      "give it an IPv4 address, or set address_family = \"ipv6\" for every host"};
}

std::optional<Problem> arp_flux(const AddressedPort& port) {
  if (port.row->port->also_answer_arp.empty()) {
    return std::nullopt;
  }
  return Problem{
      "ports of one host share a subnet and answer ARP for each other's addresses, so packets can "
      "arrive on the wrong port (ARP flux)",
      "run `sysctl net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2` on these "
      "hosts, and then `ip neigh flush all` on every host"};
}

// Whether the port sends from an address in a subnet of its own, although another of its addresses
// is in its peers' subnet.
std::optional<Problem> wrong_choice(const AddressedPort& port,
                                    std::span<const AddressedPort> rail) {
  const auto has_a_peer = [&](const InterfaceAddress& own) {
    return std::ranges::any_of(rail, [&](const AddressedPort& peer) {
      return peer.row != port.row && own.subnet_contains(peer.address);
    });
  };
  const std::vector<InterfaceAddress>& addresses = port.row->port->addresses;
  const auto chosen = std::ranges::find(addresses, port.address, &InterfaceAddress::address);
  const auto better = std::ranges::find_if(addresses, has_a_peer);
  if (chosen == addresses.end() || better == addresses.end() || has_a_peer(*chosen)) {
    return std::nullopt;
  }
  return Problem{
      fmt::format("{} sends from {}, which other hosts cannot reach; they are in the subnet of its "
                  "address {}",
                  port.interface, chosen->text(), better->text()),
      fmt::format("remove {} from {}, or set the host's gid_index to the other address's",
                  chosen->text(), port.interface)};
}

}  // namespace

std::vector<PortProblem> find_address_problems(
    std::span<const PreflightRow> rows,
    const std::function<bool(const PreflightRow&)>& has_failed_path) {
  std::map<std::size_t, std::vector<AddressedPort>> rails;
  for (const AddressedPort& port : addressed_ports(rows)) {
    rails[port.row->rail].push_back(port);
  }
  std::vector<PortProblem> problems;
  for (const auto& [number, rail] : rails) {
    for (const AddressedPort& port : rail) {
      // Agents on one machine may share a port. Rails without a path between them may reuse
      // addresses.
      const bool is_duplicate = std::ranges::any_of(rail, [&](const AddressedPort& other) {
        return other.address == port.address &&
               other.row->host->host_info.network_id != port.row->host->host_info.network_id;
      });
      std::optional<Problem> problem = missing_ipv4(port, rail);
      if (is_duplicate) {
        problem = {fmt::format("more than one port has the address {}", port.address.text()),
                   "give each port an address of its own"};
      }
      problem = problem ? problem : arp_flux(port);
      if (!problem && has_failed_path(*port.row)) {
        problem = wrong_choice(port, rail);
      }
      if (problem) {
        problems.push_back({port.row, *problem});
      }
    }
  }
  return problems;
}

}  // namespace crosstalk::analysis
