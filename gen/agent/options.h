#pragma once

#include <optional>
#include <string>

#include "core/results/host_info.h"
#include "gen/agent/tunnel_kind.h"
#include "gen/host/dpdk_placement.h"
#include "gen/protocol/key.h"
#include "gen/protocol/messages.h"

// The agent's command-line options, and the checks that its ports exist and can be used.

namespace crosstalk::agent {

struct Options {
  std::string listen_address;  // Empty means every address.
  std::uint16_t listen_port = kDefaultAgentPort;
  protocol::Key key{};
  bool watch_parent = false;
  protocol::Configure ports;
  std::optional<TunnelKind> tunnel;
};

// The command line's text for one DPDK port.
struct DpdkFlags {
  std::string port;
  std::string address;
  std::string gateway;
  std::optional<std::uint32_t> mtu;
  std::optional<std::uint16_t> vlan;
  std::string cable;
  bool tso = true;
  bool lro = true;
};

// Each throws, naming the flag, unless the port exists on this host and its settings make sense.
etl::dpdk::DpdkPortOption parse_dpdk_flags(const DpdkFlags& flags);
void check_nic(const std::string& name);

// Returns how DPDK would use the port in the host's present state. Throws if it could not use it.
host::DpdkPlacement place_dpdk_port(const host::HostDevices& devices,
                                    const etl::dpdk::DpdkPortOption& option);

std::vector<DpdkPortInfo> describe_dpdk_ports(std::span<const etl::dpdk::DpdkPortOption> ports);

// The errors that would refuse a run on these ports now.
std::vector<Problem> problems_of(std::span<const etl::dpdk::DpdkPortOption> ports);

}  // namespace crosstalk::agent
