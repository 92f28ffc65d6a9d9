#pragma once

#include <compare>
#include <cstdint>

// Identifies a connection in the same way at both of its ends.

namespace crosstalk {

struct StreamKey {
  std::uint32_t peer = 0;   // The rank at the other end.
  std::uint32_t index = 0;  // Which of the connections to or from that peer.
  auto operator<=>(const StreamKey&) const = default;
};

}  // namespace crosstalk
