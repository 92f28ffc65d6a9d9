#include "analysis/fabric/ring_links.h"

#include <algorithm>

#include "core/model/collective_traffic.h"
#include "core/model/volumes.h"

namespace crosstalk::analysis {
namespace {

constexpr double kLagging = 1.25;
// Messages queue for longer on a rail with more data, so the rails' shares must be this close.
constexpr double kMinRailShareRatio = 0.9;

bool loads_rails_equally(const WorkloadPlan& collective) {
  const CollectiveTraffic traffic(collective);
  const auto [smallest, largest] = std::ranges::minmax(traffic.group_shares());
  return smallest >= kMinRailShareRatio * largest;
}

}  // namespace

RingLink ring_link_of(const WorkloadPlan& workload, std::uint32_t rank) {
  const std::uint32_t nics = workload.rotated_nics();
  if (nics == 1) {
    return {rank, workload.next_rank(rank)};
  }
  const std::uint32_t from = rank - rank % nics + (rank + 1) % nics;
  return {from, (from + nics) % workload.rank_count()};
}

bool has_comparable_links(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  return spec != nullptr && sends_only_to_next(workload) && spec->op != Op::broadcast &&
         spec->op != Op::sendrecv && loads_rails_equally(workload);
}

std::vector<RingLink> lagging_links(const WorkloadPlan& workload, const Series& series) {
  std::vector<RingLink> links;
  for (std::uint32_t rank = 0; rank < series.rank_count(); ++rank) {
    if (const MessageTimes& times = series.messages(rank); times.min_lag >= kLagging) {
      const RingLink link = ring_link_of(workload, rank);
      links.push_back({link.from, link.to, times.mean, times.mean_lag});
    }
  }
  std::ranges::sort(links, std::greater{}, &RingLink::ratio);
  return links;
}

}  // namespace crosstalk::analysis
