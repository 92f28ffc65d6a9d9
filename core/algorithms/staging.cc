#include "core/algorithms/staging.h"

#include <algorithm>
#include <bit>

namespace crosstalk::collectives {

StagingLayout pairwise_staging(std::uint32_t peers) {
  constexpr Bytes kAllPeersBytes = 16 * kMiB;
  constexpr Bytes kMinPeerBytes = 32 * kKiB;
  constexpr Bytes kNcclMessageBytes = 128 * kKiB;
  const Bytes share = std::clamp(std::bit_floor(kAllPeersBytes / std::max(peers, 1U)),
                                 kMinPeerBytes, kMaxSlots * kNcclMessageBytes);
  const Bytes message = std::min(share, kNcclMessageBytes);
  return {share / message, message};
}

}  // namespace crosstalk::collectives
