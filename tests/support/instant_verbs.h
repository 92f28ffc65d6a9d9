#pragma once

#include <cstdint>
#include <limits>

// A fake verbs provider that replaces libibverbs in any program that links it. Every request
// completes immediately. It is as strict as mlx5: a send queue entry is freed only when a later
// signalled completion is polled, and a full queue or a missing receive is an error.

namespace crosstalk::test {

// The fake NIC's settings, followed by counts of what it was asked to do.
struct InstantNic {
  // As on mlx5, the clock runs at 156.25 MHz and has 41 bits.
  static constexpr std::uint64_t kKilohertz = 156'250;
  static constexpr std::uint64_t kTickMask = (std::uint64_t{1} << 41) - 1;

  std::uint32_t max_inline = 220;
  // Larger writes complete without copying their data.
  std::uint64_t largest_copy = std::numeric_limits<std::uint64_t>::max();
  bool has_clock = false;
  std::uint64_t tick_offset = 0;

  std::int64_t doorbells = 0;
  std::int64_t writes = 0;
  std::int64_t messages = 0;  // Writes with immediate data.
  std::int64_t signalled = 0;
  std::int64_t inlined = 0;
  std::int64_t relaxed_bytes = 0;  // Bytes registered with relaxed ordering.
  std::int64_t ordered_bytes = 0;  // Bytes registered without it.
};

InstantNic& instant_nic();
std::uint64_t nic_ticks();

}  // namespace crosstalk::test
