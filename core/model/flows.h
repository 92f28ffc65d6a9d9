#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/util/random.h"

// The RoCE flows of a collective. Each queue pair is one flow. Its flow label determines its UDP
// source port, which a switch's ECMP hash uses to choose a spine.

namespace crosstalk {

inline constexpr std::uint16_t kRoceUdpPort = 4791;
inline constexpr std::uint16_t kFirstRoceSourcePort = 0xc000;

struct RoceFlow {
  std::uint32_t workload = 0;
  std::uint32_t from = 0;  // The sending rank.
  std::uint32_t to = 0;    // The receiving rank.
  std::uint32_t channel = 0;
  std::uint32_t label = 0;  // Zero if the NIC ignores it, so that the source port is unknown.
  double bytes = 0;         // Per iteration.
  std::optional<std::uint32_t> spine;  // Unset if the flow stays on its leaf or was not traced.
};

// The UDP source port that Linux derives from a flow label. See also
// DriverLimit::ignores_flow_label.
constexpr std::uint16_t udp_port_of(std::uint32_t flow_label) {
  constexpr std::uint32_t kLowBits = 14;
  return static_cast<std::uint16_t>(
      kFirstRoceSourcePort | ((flow_label ^ flow_label >> kLowBits) & ((1U << kLowBits) - 1)));
}

// No label is zero, which would let the driver pick the port.
std::uint32_t random_flow_label(Random& random);

// Returns `count` random flow labels for a pair of ranks, each with a different UDP source port. A
// larger count extends the same sequence.
std::vector<std::uint32_t> random_flow_labels(std::uint64_t seed, std::uint32_t from,
                                              std::uint32_t to, std::size_t count);

}  // namespace crosstalk
