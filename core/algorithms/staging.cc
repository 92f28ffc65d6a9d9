#include "core/algorithms/staging.h"

#include <algorithm>
#include <bit>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/shape.h"

namespace crosstalk::collectives {

StagingLayout all_to_all_staging(std::uint32_t ranks) {
  if (ranks <= 2) {
    // One peer must fill the link. NCCL's eight channels at 800 Gb/s also have 8 MiB in flight.
    return {kMaxSlots, kSliceBytes};
  }
  constexpr Bytes kAllPeersBytes = 16 * kMiB;
  constexpr Bytes kMinPeerBytes = 32 * kKiB;
  constexpr Bytes kNcclMessageBytes = 128 * kKiB;
  const Bytes share = std::clamp(std::bit_floor(kAllPeersBytes / (ranks - 1)), kMinPeerBytes,
                                 kMaxSlots * kStepBytes);
  const Bytes message = std::max(share / kMaxSlots, std::min(share, kNcclMessageBytes));
  return {share / message, message};
}

StagingLayout staging_of(const WorkloadPlan& collective) {
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (spec.op == Op::alltoall) {
    return all_to_all_staging(shape_of(collective).ranks);
  }
  const bool sends_slices =
      algorithm_of(spec).is_ring && spec.op != Op::broadcast && spec.op != Op::sendrecv;
  return sends_slices ? StagingLayout{} : StagingLayout{kMaxSlots, kStepBytes};
}

}  // namespace crosstalk::collectives
