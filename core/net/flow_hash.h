#pragma once

#include <array>
#include <cstdint>

#include "core/plan/plan.h"

// Predicts receive-side scaling (RSS). Every port gets the same symmetric key and indirection
// table, so the queue on which a connection's packets will arrive is known before it is opened.

namespace crosstalk {

// The RSS key is these two bytes, repeated to the length that the NIC requires.
inline constexpr std::array<std::uint8_t, 2> kFlowKeyPattern{0x6d, 0x5a};
// The indirection table repeats after this many entries, which is enough to reach every thread's
// queue.
inline constexpr std::uint32_t kFlowTablePeriod = kMaxThreadsPerRank;

// Addresses and ports are in host byte order. Swapping the two ends gives the same hash.
struct Flow {
  std::uint32_t address = 0;
  std::uint32_t other_address = 0;
  std::uint16_t port = 0;
  std::uint16_t other_port = 0;
};

// Returns the Toeplitz hash that a NIC computes for the flow.
std::uint32_t flow_hash(const Flow& flow);

constexpr std::uint32_t queue_for_hash(std::uint32_t hash, std::uint32_t queues) {
  return hash % kFlowTablePeriod % queues;
}

}  // namespace crosstalk
