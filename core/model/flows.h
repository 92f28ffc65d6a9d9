#pragma once

#include <cstdint>
#include <optional>
#include <vector>

// The queue pairs that carry a collective's data, as a switch's hash sees them.

namespace crosstalk {

inline constexpr std::uint16_t kRoceUdpPort = 4791;
inline constexpr std::uint16_t kFirstRoceSourcePort = 0xc000;

struct RoceFlow {
  std::uint32_t workload = 0;
  std::uint32_t from = 0;  // This and the next: ranks.
  std::uint32_t to = 0;
  std::uint32_t channel = 0;
  std::uint32_t label = 0;
  double bytes = 0;                    // In one iteration.
  std::optional<std::uint32_t> spine;  // Unset if it stays on its leaf, or was not traced.
};

// Linux's rule, which mlx5, irdma and Soft-RoCE follow.
constexpr std::uint16_t udp_port_of(std::uint32_t flow_label) {
  constexpr std::uint32_t kLowBits = 14;
  return static_cast<std::uint16_t>(
      kFirstRoceSourcePort | ((flow_label ^ flow_label >> kLowBits) & ((1U << kLowBits) - 1)));
}

// The first `count` flow labels from one rank to another: at random, each with a UDP port of its
// own. None is zero, which would let the driver choose the port.
std::vector<std::uint32_t> draw_labels(std::uint64_t seed, std::uint32_t from, std::uint32_t to,
                                       std::size_t count);

}  // namespace crosstalk
