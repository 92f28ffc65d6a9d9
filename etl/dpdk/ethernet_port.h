#pragma once

#include "etl/dpdk/environment.h"

namespace crosstalk::etl::dpdk {

inline constexpr std::uint16_t kRingEntries = 1024;
// Of each of a port's two pools: a full ring, with room for the batches beside it.
inline constexpr std::uint32_t kPoolBuffers = 2047;

// A frame, with room for a VLAN tag and a packet socket's header.
constexpr std::uint32_t buffer_bytes(std::uint32_t mtu) { return round_up(mtu + 128, 1024U); }

// Generous: without hugepages a buffer that does not fit the rest of a page starts another.
constexpr Bytes pool_bytes(std::uint32_t mtu) {
  return 2 * Bytes{kPoolBuffers} * (buffer_bytes(mtu) + 4 * kKiB);
}

// Configures and starts DPDK's port `id` with one queue each way, and waits for its link.
std::unique_ptr<PortDevice> open_ethernet_port(std::uint16_t id, const PortSpec& spec);

}  // namespace crosstalk::etl::dpdk
