#pragma once

#include <cstdint>
#include <optional>

#include "core/plan/dscp.h"
#include "core/plan/tcp_ports.h"
#include "core/util/units.h"

// A flow at a fixed rate from one NIC to another, with which `accept` loads chosen links. The
// controller sends each flow only to the agents at its two ends. core/runtime/flow_end.h runs it.

namespace crosstalk {

inline constexpr std::uint32_t kMaxFlowWindow = 64;

struct SteadyFlow {
  std::uint32_t number = 0;  // Unique within its phase.
  // The workload only provides the ranks, and with them the ports, the transport and the threads.
  std::uint32_t workload = 0;
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  Dscp dscp = 0;
  BitRate rate;  // This counts the payload alone.
  Bytes message = 0;
  std::uint32_t window = 1;  // The maximum number of messages that are not yet acknowledged.

  // Over RDMA. All of the queue pairs have this flow label, so they take one path.
  std::uint32_t label = 0;
  std::uint32_t queue_pairs = 1;
  // Over TCP. If these are unset, the agents choose the ports.
  std::optional<TcpPorts> tcp_ports;

  // In control messages, these two numbers take the place of the ranks of the flow's ends.
  std::uint32_t sender_end() const { return 2 * number; }
  std::uint32_t receiver_end() const { return 2 * number + 1; }
};

}  // namespace crosstalk
