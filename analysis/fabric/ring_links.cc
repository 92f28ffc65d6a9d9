#include "analysis/fabric/ring_links.h"

#include <algorithm>

#include "core/model/volumes.h"

namespace crosstalk::analysis {
namespace {

constexpr double kLagging = 1.25;

}  // namespace

bool has_comparable_links(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  return spec != nullptr && sends_only_to_next(workload) && spec->op != Op::broadcast &&
         spec->op != Op::sendrecv;
}

std::vector<RingLink> lagging_links(const WorkloadPlan& workload, const Series& series) {
  std::vector<RingLink> links;
  for (std::uint32_t rank = 0; rank < series.rank_count(); ++rank) {
    if (const MessageTimes& times = series.messages(rank); times.min_lag >= kLagging) {
      links.push_back({rank, workload.next_rank(rank), times.mean, times.mean_lag});
    }
  }
  std::ranges::sort(links, std::greater{}, &RingLink::ratio);
  return links;
}

}  // namespace crosstalk::analysis
