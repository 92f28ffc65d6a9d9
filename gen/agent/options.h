#pragma once

#include <optional>
#include <string>

#include "gen/control/key.h"
#include "gen/control/messages.h"
#include "gen/host/dpdk_placement.h"

namespace crosstalk::agent {

struct Options {
  std::string listen_address;  // Empty: all.
  std::uint16_t listen_port = kDefaultAgentPort;
  control::Key key{};
  bool tethered = false;
  control::Configure ports;
};

// The command line's text for one DPDK port.
struct DpdkFlags {
  std::string port;
  std::string address;
  std::string gateway;
  std::optional<std::uint32_t> mtu;
  std::optional<std::uint16_t> vlan;
  std::string cable;
};

// Each throws, naming the flag, unless the port exists on this host and its settings make sense.
control::DpdkPortOption parse_dpdk_flags(const DpdkFlags& flags);
void check_nic(const std::string& name);

// How DPDK would use the port as this host now is. Throws with the remedy if it could not.
host::DpdkPlacement place_dpdk_port(const host::Survey& survey,
                                    const control::DpdkPortOption& option);

// The errors that would refuse a run on these ports now.
std::vector<Problem> troubles_of(std::span<const control::DpdkPortOption> ports);

}  // namespace crosstalk::agent
