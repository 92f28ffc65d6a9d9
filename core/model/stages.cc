#include "core/model/stages.h"

#include <algorithm>
#include <numeric>

namespace crosstalk {
namespace {

std::vector<double> weights_for(std::span<const double> listed, std::uint32_t ranks) {
  std::vector<double> weights(ranks, 1);
  for (std::size_t rank = 0; rank < ranks && !listed.empty(); ++rank) {
    weights[rank] = listed[rank % listed.size()];
  }
  // On fewer hosts than the list has, all of the weights in use may be zero.
  return std::ranges::max(weights) > 0 ? weights : std::vector<double>(ranks, 1);
}

}  // namespace

std::uint64_t bursts_per_period(const ShuffleSpec& spec) {
  std::uint64_t count = 0;
  for (const Stage& stage : spec.stages) {
    count += stage.bursts;
  }
  return std::max<std::uint64_t>(count, 1);
}

std::vector<StageBurst> bursts_of(std::span<const Stage> stages) {
  std::vector<StageBurst> bursts;
  for (std::uint32_t number = 0; const Stage& stage : stages) {
    for (std::uint32_t burst = 0; burst < stage.bursts; ++burst) {
      bursts.push_back({stage.start + stage.duration / stage.bursts * burst, number});
    }
    ++number;
  }
  std::ranges::stable_sort(bursts, {}, &StageBurst::due);
  return bursts;
}

StageShares::StageShares(const Stage& stage, std::uint32_t ranks_per_rail, std::uint32_t rails)
    : received_(weights_for(stage.reads, ranks_per_rail)),
      writes_(weights_for(stage.writes, ranks_per_rail)),
      all_writes_(std::reduce(writes_.begin(), writes_.end())) {
  const double mean_weight = std::reduce(received_.begin(), received_.end()) / ranks_per_rail;
  for (double& received : received_) {
    received *= static_cast<double>(stage.size) / mean_weight / stage.bursts / rails;
  }
}

double StageShares::bytes_between(std::uint32_t from, std::uint32_t to) const {
  const double by_others = all_writes_ - writes_[to];
  return received_[to] *
         (by_others > 0 ? writes_[from] / by_others : 1 / static_cast<double>(writes_.size() - 1));
}

Bytes mean_stage_burst(const ShuffleSpec& spec, std::uint32_t rails) {
  Bytes total = 0;
  for (const Stage& stage : spec.stages) {
    total += stage.size;
  }
  return std::max<Bytes>(total / bursts_per_period(spec) / rails, 1);
}

}  // namespace crosstalk
