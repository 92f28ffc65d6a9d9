#include "core/model/shuffle_rails.h"

#include <algorithm>
#include <utility>

#include "core/model/shuffle_size.h"
#include "core/model/stages.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk {

void refuse_unequal_nics(const Host& fewer, std::size_t few, const Host& more, std::size_t many) {
  fail(
      "{} has {}, but {} has {}; rails need the same number of NICs on every host. Run `crosstalk "
      "doctor` to find a missing NIC, or name the NICs to use in the host list, as in {}/mlx5_0",
      fewer.name, count_of(few, "NIC"), more.name, many, more.name);
}

void spread_over_rails(std::span<const Host> hosts, WorkloadPlan& shuffle,
                       std::span<const std::vector<std::string>> nics_by_host) {
  const auto nic_count = [&](const Rank& rank) { return nics_by_host[rank.host].size(); };
  const auto [fewest, most] = std::ranges::minmax(shuffle.ranks, {}, nic_count);
  if (nic_count(fewest) != nic_count(most)) {
    refuse_unequal_nics(hosts[fewest.host], nic_count(fewest), hosts[most.host], nic_count(most));
  }
  shuffle.every_nic = false;
  shuffle.rails = static_cast<std::uint32_t>(nic_count(most));
  const std::vector<Rank> on_one_rail = std::exchange(shuffle.ranks, {});
  for (std::uint32_t rail = 0; rail < shuffle.rails; ++rail) {
    for (Rank rank : on_one_rail) {
      rank.nic = nics_by_host[rank.host][rail];
      rank.rail = rail;
      shuffle.ranks.push_back(std::move(rank));
    }
  }
  if (auto& spec = std::get<ShuffleSpec>(shuffle.spec); spec.ingest) {
    spec.burst = std::max(divide_up<Bytes>(spec.burst, shuffle.rails), min_burst(shuffle, spec));
  } else if (!spec.stages.empty()) {
    spec.burst = mean_stage_burst(spec, shuffle.rails);
  }
}

WorkloadPlan shuffle_on_rail(const WorkloadPlan& shuffle, std::uint32_t rail) {
  const std::size_t size = ranks_per_rail(shuffle);
  const auto ranks = std::span{shuffle.ranks}.subspan(rail * size, size);
  return {.spec = shuffle.spec, .ranks = {ranks.begin(), ranks.end()}};
}

bool is_hot_rank(const WorkloadPlan& workload, std::size_t rank) {
  const ShuffleSpec* spec = workload.shuffle();
  return spec != nullptr && spec->skew && rank % ranks_per_rail(workload) == spec->skew->hot_rank;
}

}  // namespace crosstalk
