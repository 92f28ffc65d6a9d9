#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

// A fake verbs provider that replaces libibverbs in any program that links it. Every request
// completes immediately, unless a simulated network carries it. It is as strict as mlx5: a send
// queue entry is freed only when a later signalled completion is polled, and a full queue or a
// missing receive is an error.

namespace crosstalk::test {

// An RDMA write that the provider has accepted.
struct PostedWrite {
  ibv_qp* from = nullptr;
  ibv_qp* to = nullptr;
  ibv_send_wr request{};  // Its pointers are no longer valid.
  ibv_sge source{};
  std::uint64_t number = 0;  // Counts the queue pair's requests, from one.

  // A network calls these when the write reaches its target, and when the acknowledgement returns.
  // Each returns zero, or the errno value for a missing receive or a full completion queue.
  int arrive() const;
  int acknowledge() const;
};

// The fake NIC's settings, followed by counts of what it was asked to do.
struct InstantNic {
  // As on mlx5, the clock runs at 156.25 MHz and has 41 bits.
  static constexpr std::uint64_t kKilohertz = 156'250;
  static constexpr std::uint64_t kTickMask = (std::uint64_t{1} << 41) - 1;

  std::string driver = "mlx5_core";
  std::uint32_t max_inline = 220;
  int max_cqe = (1 << 22) - 1;
  bool corrupts_inline_writes = false;
  bool corrupts_chained_empty_writes = false;
  // Larger writes complete without copying their data, and larger regions keep no memory.
  std::uint64_t largest_copy = std::numeric_limits<std::uint64_t>::max();
  // A poll of a completion queue returns no more messages than this.
  int messages_per_poll = std::numeric_limits<int>::max();
  // If set, it takes every write, and must complete those of each queue pair in order.
  std::function<void(const PostedWrite&)> network;
  bool has_clock = false;
  std::uint64_t tick_offset = 0;
  bool refuses_timestamped_queue_pairs = false;
  // Each queue pair's first attempts to reach its peer time out, as if ARP was not answered.
  int resolution_timeouts = 0;
  // If set, it returns the ECE options that a queue pair of this number offers.
  std::function<std::uint32_t(std::uint32_t)> ece_options;

  std::int64_t doorbells = 0;
  std::int64_t writes = 0;
  std::int64_t messages = 0;  // Writes with immediate data.
  std::int64_t signalled = 0;
  std::int64_t inlined = 0;
  std::int64_t corrupted = 0;
  std::int64_t ece_set = 0;
  std::vector<std::uint16_t> pkey_indexes;
  std::int64_t relaxed_bytes = 0;  // Bytes registered with relaxed ordering.
  std::int64_t ordered_bytes = 0;  // Bytes registered without it.
};

// One NIC for each driver, with the limits and defects that its source shows in its worst version.
std::vector<InstantNic> driver_profiles();

InstantNic& instant_nic();
std::uint64_t nic_ticks();

}  // namespace crosstalk::test
