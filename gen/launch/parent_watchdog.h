#pragma once

#include <string_view>

#include "core/util/clock.h"
#include "gen/protocol/key.h"

// A launched agent reads its key from standard input, and after that a blank line every few seconds
// as a keepalive. So the key is never on a command line or a disk, and the agent cannot outlive
// its launcher for long.

namespace crosstalk::launch {

inline constexpr Nanos kKeepaliveInterval = 2s;
// What the agent prints once it listens.
inline constexpr std::string_view kReadyLine = "crosstalk: the agent is ready";
// What it prints instead if it must be reached through its standard streams.
inline constexpr std::string_view kTunnelReadyLine = "crosstalk: the agent's tunnel is ready";

protocol::Key read_key_from_input();
// From now on, this process gets a SIGTERM when its input closes or falls silent.
void start_parent_watchdog();
// The same, and its standard input and output become a tunnel to this loopback port.
void start_tunnel_to(std::uint16_t agent_port);

}  // namespace crosstalk::launch
