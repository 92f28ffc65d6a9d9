#include "core/runtime/path_check.h"

#include <algorithm>

#include "core/util/random.h"

namespace crosstalk {
namespace {

// The wait doubles after each attempt, which gives five attempts. The timeout leaves TCP time for a
// third SYN.
constexpr Nanos kFirstWait = 100ms;
constexpr Nanos kTimeout = 3500ms;

bool may_check(const WorkloadPlan& workload, std::uint32_t sender, std::uint32_t receiver) {
  const Rank& from = workload.ranks[sender];
  const Rank& to = workload.ranks[receiver];
  return from.sends && to.receives && from.host != to.host &&
         from.transport_kind == to.transport_kind &&
         (from.rail == to.rail || !workload.stays_on_rails());
}

}  // namespace

std::vector<std::uint32_t> path_targets(const WorkloadPlan& workload, std::uint32_t rank,
                                        std::uint32_t max_targets) {
  const auto count = static_cast<std::uint32_t>(workload.ranks.size());
  std::vector<std::uint32_t> targets;
  for (std::uint32_t ahead = 1; ahead < count && targets.size() < max_targets; ++ahead) {
    if (may_check(workload, rank, (rank + ahead) % count)) {
      targets.push_back((rank + ahead) % count);
    }
  }
  return targets;
}

PathCheck::PathCheck(const Assignment& assignment, std::uint32_t max_targets)
    : rank_(assignment.rank),
      token_(secure_random_number()),
      targets_(path_targets(assignment.workload, rank_, max_targets)) {
  const WorkloadPlan& workload = assignment.workload;
  for (std::uint32_t from = 0; from < workload.ranks.size(); ++from) {
    if (may_check(workload, from, rank_) &&
        std::ranges::count(path_targets(workload, from, max_targets), rank_) > 0) {
      arrivals_.push_back({.from = from, .to = rank_, .full_size = false});
    }
  }
}

bool PathCheck::poll(Time now) {
  timed_out_ = now - began_ >= kTimeout;
  if (now >= next_attempt_ && !stopped_ && now - began_ < kTimeout / 2) {
    next_attempt_ = now + (now - began_) + kFirstWait;
    begin_attempt();
  }
  return exchange();
}

WorkloadState PathCheck::state() const {
  if (stopped_) {
    return WorkloadState::drained;
  }
  return full_size_arrivals_ == arrivals_.size() || timed_out_ ? WorkloadState::connected
                                                               : WorkloadState::connecting;
}

void PathCheck::record_arrival(const PacketHeader& header, bool full_size,
                               std::optional<Dscp> dscp) {
  const auto path = std::ranges::lower_bound(arrivals_, header.from, {}, &PathResult::from);
  if (header.token != token_ || path == arrivals_.end() || path->from != header.from) {
    return;
  }
  path->reached = true;
  path->dscp = dscp;
  if (full_size && path->full_size == false) {
    path->full_size = true;
    ++full_size_arrivals_;
  }
}

}  // namespace crosstalk
