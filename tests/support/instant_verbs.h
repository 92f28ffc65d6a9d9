#pragma once

#include <cstdint>
#include <limits>

// A verbs provider that stands in for libibverbs in the program that links it. Every request
// completes at once. It is as strict as mlx5: a send slot is freed only when a later signalled
// completion is polled, and a full queue or a missing receive is an error.

namespace crosstalk::test {

struct InstantNic {
  // Its clock runs at mlx5's 156.25 MHz, in 41 bits.
  static constexpr std::uint64_t kKilohertz = 156'250;
  static constexpr std::uint64_t kTickMask = (std::uint64_t{1} << 41) - 1;

  std::uint32_t max_inline = 220;
  std::uint64_t largest_copy = std::numeric_limits<std::uint64_t>::max();
  bool has_clock = false;
  std::uint64_t tick_offset = 0;

  std::int64_t doorbells = 0;
  std::int64_t writes = 0;
  std::int64_t messages = 0;  // Writes with immediate data.
  std::int64_t signalled = 0;
  std::int64_t inlined = 0;
  std::int64_t relaxed_bytes = 0;  // Registered so.
  std::int64_t ordered_bytes = 0;
};

InstantNic& instant_nic();
std::uint64_t nic_ticks();

}  // namespace crosstalk::test
