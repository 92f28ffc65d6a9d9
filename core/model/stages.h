#pragma once

#include <span>
#include <vector>

#include "core/plan/plan.h"

// The bursts of a shuffle that has stages: when each is due, and who sends how much to whom.

namespace crosstalk {

inline constexpr std::uint32_t kMaxBurstsPerPeriod = 100'000;

struct StageBurst {
  Nanos due{};  // Counted from the start of a period.
  std::uint32_t stage = 0;
};

// Returns 1 for a shuffle without stages.
std::uint64_t bursts_per_period(const ShuffleSpec& spec);
// The bursts of one period, in the order in which they are due.
std::vector<StageBurst> bursts_of(std::span<const Stage> stages);

// Divides one burst of a stage among the pairs of ranks on a rail. A receiver gets its weight's
// share, and fetches that from the other ranks in proportion to their weights as senders.
class StageShares {
 public:
  // Every rank of the shuffle must both send and receive.
  StageShares(const Stage& stage, std::uint32_t ranks_per_rail, std::uint32_t rails);

  double bytes_between(std::uint32_t from, std::uint32_t to) const;

 private:
  std::vector<double> received_;
  std::vector<double> writes_;
  double all_writes_ = 0;
};

// The mean size of one sender's bursts on one rail.
Bytes mean_stage_burst(const ShuffleSpec& spec, std::uint32_t rails);

}  // namespace crosstalk
