#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/util/error.h"
#include "gen/protocol/key.h"

// What a command needs in order to connect to its agents.

namespace crosstalk::protocol {

struct Access {
  Key key{};
  // For agents that the command launched itself: the address that ssh or Slurm uses for each host.
  std::map<std::string, std::string> addresses;
  // For those that are reached through their launcher instead: the port on loopback.
  std::map<std::string, std::uint16_t> tunnel_ports;
  // For each host whose agent could not be launched, the reason.
  std::map<std::string, Problem> failures;
};

}  // namespace crosstalk::protocol
