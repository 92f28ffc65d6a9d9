#pragma once

#include <optional>
#include <string_view>

#include "core/plan/operation.h"

// The algorithm, protocol and channels that NCCL 2.30 chooses on a network, after its
// graph/tuning.cc and graph/paths.cc. Its PAT, NVLS and CollNet algorithms are not considered.

namespace crosstalk::collectives {

// The link that is assumed while the real one is unknown.
inline constexpr BitRate kDefaultTuningRate{400e9};

struct TuningInput {
  Op op = Op::all_reduce;
  Bytes size = 0;
  std::uint32_t ranks = 2;
  std::uint32_t ranks_per_host = 1;  // Each has a NIC of its own.
  std::uint32_t channels = 4;
  BitRate link = kDefaultTuningRate;
  // If set, only this one is considered.
  std::optional<std::string_view> algorithm;
  std::optional<Protocol> protocol;
  std::optional<Protocol> excluded_protocol;
};

struct NcclChoice {
  std::string_view algorithm;
  Protocol protocol = Protocol::simple;
  double micros = 0;  // The time that NCCL's model predicts. It has none for sends and receives.
};

NcclChoice nccl_choice(const TuningInput& input);

// The channels of a ring or tree over hosts with `nics` NICs each.
std::uint32_t nccl_channels(std::uint32_t nics, BitRate link);
// The channels to each peer for sends and receives.
std::uint32_t nccl_peer_channels(std::uint32_t ranks, std::uint32_t nics, BitRate link);

}  // namespace crosstalk::collectives
