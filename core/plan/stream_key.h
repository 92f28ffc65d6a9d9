#pragma once

#include <compare>
#include <cstdint>

// Identifies a connection in the same way at both of its ends.

namespace crosstalk {

// One of a rank's connections to or from a peer.
struct StreamKey {
  std::uint32_t peer = 0;
  std::uint32_t index = 0;
  auto operator<=>(const StreamKey&) const = default;
};

}  // namespace crosstalk
