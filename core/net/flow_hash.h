#pragma once

#include <array>
#include <cstdint>

#include "core/plan/plan.h"

// Receive-side scaling. Every port is given one symmetric key and one table, so both ends of a
// connection can tell, before it opens, the queue on which its packets will arrive.

namespace crosstalk {

// The key is these bytes, repeated to the length that the NIC wants.
inline constexpr std::array<std::uint8_t, 2> kFlowKeyPattern{0x6d, 0x5a};
// A NIC's table repeats after this many entries, which is enough to reach every thread's queue.
inline constexpr std::uint32_t kFlowTablePeriod = kMaxThreadsPerRank;

// Addresses and ports in host order. Which end is which does not matter.
struct Flow {
  std::uint32_t address = 0;
  std::uint32_t other_address = 0;
  std::uint16_t port = 0;
  std::uint16_t other_port = 0;
};

// Toeplitz's.
std::uint32_t flow_hash(const Flow& flow);

constexpr std::uint32_t queue_for_hash(std::uint32_t hash, std::uint32_t queues) {
  return hash % kFlowTablePeriod % queues;
}

}  // namespace crosstalk
