#include "gen/discovery/choose_threads.h"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

#include "analysis/metrics/headroom.h"
#include "core/model/thread_count.h"
#include "core/model/volumes.h"

namespace crosstalk::discovery {
namespace {

// Workloads that must have the same number of threads: all those on DPDK, or any other by itself.
struct ThreadGroup {
  std::vector<std::uint32_t> workloads;
  // The cores that one thread of every rank takes on each host.
  std::map<std::uint32_t, std::int64_t> cores_per_thread;
  std::uint32_t threads = 1;
};

std::vector<ThreadGroup> thread_groups_of(const Plan& plan) {
  std::vector<ThreadGroup> groups(1);  // The first is for DPDK.
  std::set<std::pair<std::uint32_t, std::string>> dpdk_ports;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    ThreadGroup& group = workload.uses_dpdk() ? groups.front() : groups.emplace_back();
    group.workloads.push_back(index);
    group.threads = workload.threads;
    for (const Rank& rank : workload.ranks) {
      if (rank.transport_kind != TransportKind::dpdk ||
          dpdk_ports.emplace(rank.host, rank.port ? rank.port->name : rank.nic).second) {
        ++group.cores_per_thread[rank.host];
      }
    }
  }
  return groups;
}

class ThreadChooser {
 public:
  ThreadChooser(const Plan& plan, const Testbed& testbed, const TrialNeeds& trial_needs)
      : plan_(plan), trial_needs_(trial_needs), groups_(thread_groups_of(plan)) {
    for (const HostPorts& host : testbed.host_ports) {
      free_cores_.push_back(host.limits.cores);
    }
    for (const ThreadGroup& group : groups_) {
      take_cores(group, group.threads);
    }
    for (const WorkloadPlan& workload : plan.workloads) {
      projected_.push_back(threads_needed(workload));
    }
    while (add_threads()) {
    }
  }

  // Each workload's threads and the reason for them.
  std::map<std::uint32_t, std::pair<std::uint32_t, ThreadsReason>> choices() const {
    std::map<std::uint32_t, std::pair<std::uint32_t, ThreadsReason>> chosen;
    for (const ThreadGroup& group : groups_) {
      for (const std::uint32_t index : group.workloads) {
        if (!is_given(index)) {
          chosen[index] = {group.threads, reason_for(group, index)};
        }
      }
    }
    return chosen;
  }

 private:
  bool is_given(std::uint32_t index) const {
    return plan_.workloads[index].threads_reason == ThreadsReason::given;
  }

  std::uint32_t wanted_by(std::uint32_t index) const {
    const auto tried = trial_needs_.find(index);
    return std::max(projected_[index].value_or(1), tried == trial_needs_.end() ? 1 : tried->second);
  }

  bool can_use_more(std::uint32_t index, std::uint32_t threads) const {
    return !is_given(index) && spec_for_threads(plan_.workloads[index], threads + 1);
  }

  bool can_use_more(const ThreadGroup& group) const {
    return std::ranges::all_of(
        group.workloads, [&](std::uint32_t index) { return can_use_more(index, group.threads); });
  }

  void take_cores(const ThreadGroup& group, std::uint32_t threads) {
    for (const auto& [host, cores] : group.cores_per_thread) {
      free_cores_.at(host) -= cores * threads;
    }
  }

  // Gives one more thread to each group that should have it, and returns whether there was any.
  bool add_threads() {
    bool added = false;
    for (ThreadGroup& group : groups_) {
      const auto wants_more = [&](std::uint32_t index) { return wanted_by(index) > group.threads; };
      const auto has_room = [&](const auto& cost) {
        return free_cores_[cost.first] >= cost.second;
      };
      if (std::ranges::any_of(group.workloads, wants_more) && can_use_more(group) &&
          std::ranges::all_of(group.cores_per_thread, has_room)) {
        take_cores(group, 1);
        ++group.threads;
        added = true;
      }
    }
    return added;
  }

  ThreadsReason reason_for(const ThreadGroup& group, std::uint32_t index) const {
    if (group.threads > wanted_by(index)) {
      return ThreadsReason::shared_port;
    }
    if (group.threads == wanted_by(index)) {
      if (group.threads > projected_[index].value_or(1)) {
        return ThreadsReason::trial;
      }
      return projected_[index] ? ThreadsReason::link_rate : ThreadsReason::unknown_link_rate;
    }
    if (!can_use_more(index, group.threads)) {
      return ThreadsReason::indivisible;
    }
    return can_use_more(group) ? ThreadsReason::free_cores : ThreadsReason::shared_port;
  }

  const Plan& plan_;
  const TrialNeeds& trial_needs_;
  std::vector<ThreadGroup> groups_;
  // Indexed by host. A value is negative if that host's threads must sleep.
  std::vector<std::int64_t> free_cores_;
  std::vector<std::optional<std::uint32_t>> projected_;  // Indexed by workload.
};

// The rate at which all ranks together would receive if no host limited them.
double unlimited_total_rate(const WorkloadPlan& workload) {
  const double ceiling =
      workload.ceiling ? workload.ceiling->per_second : std::numeric_limits<double>::infinity();
  const ShuffleSpec* spec = workload.shuffle();
  if (spec == nullptr) {
    return ceiling * workload.rank_count();
  }
  return spec->rate ? std::min(ceiling, spec->rate->per_second * sender_count(workload)) : ceiling;
}

}  // namespace

Plan choose_threads(Plan plan, const Testbed& testbed, const TrialNeeds& trial_needs) {
  const auto choices = ThreadChooser(plan, testbed, trial_needs).choices();
  for (const auto& [index, choice] : choices) {
    WorkloadPlan& workload = plan.workloads[index];
    workload.spec = spec_for_threads(workload, choice.first).value_or(workload.spec);
    std::tie(workload.threads, workload.threads_reason) = choice;
  }
  return plan;
}

Plan with_threads_of(const Plan& chosen, Plan requested) {
  for (std::size_t index = 0; WorkloadPlan & workload : requested.workloads) {
    const WorkloadPlan& source = chosen.workloads.at(index++);
    workload.threads = source.threads;
    workload.threads_reason = source.threads_reason;
    if (auto* spec = std::get_if<ShuffleSpec>(&workload.spec)) {
      spec->connections = std::get<ShuffleSpec>(source.spec).connections;
    }
  }
  return requested;
}

bool has_same_threads(const Plan& one, const Plan& other) {
  return std::ranges::equal(one.workloads, other.workloads, {}, &WorkloadPlan::threads,
                            &WorkloadPlan::threads);
}

bool may_saturate_a_core(const WorkloadPlan& workload) {
  // The slowest workload, a collective over TCP that sums every element, exceeds this on one core.
  constexpr BitRate kRateOfAnyCore{5e9};
  const auto peak = peak_rank_rate(workload);
  return !peak || peak->per_second > kRateOfAnyCore.per_second;
}

bool was_limited_by_cores(const WorkloadPlan& workload, std::span<const RankResult> results,
                          Nanos measured) {
  constexpr double kFullShare = 0.9;
  const ShuffleSpec* spec = workload.shuffle();
  Nanos busiest{};
  Nanos in_samples{};
  double bits = 0;
  for (const RankResult& rank : results) {
    for (const ThreadLoad& thread : rank.threads) {
      busiest = std::max(busiest, thread.busy);
    }
    in_samples = std::max(in_samples, Nanos{rank.counters.total_ns});
    // A collective counts no measured bytes, but a trial has no warm-up.
    bits += 8 * static_cast<double>(spec != nullptr ? rank.counters.bytes_measured
                                                    : rank.counters.bytes_received);
  }
  // A core that is busy throughout every burst limits the bursts, however long it idles between.
  const bool has_bursts = spec != nullptr && spec->every && !spec->rate && in_samples > 0ns;
  const double active = to_seconds(has_bursts ? std::min(in_samples, measured) : measured);
  return to_seconds(busiest) > analysis::kSaturatedCore * active &&
         bits / active < kFullShare * unlimited_total_rate(workload);
}

}  // namespace crosstalk::discovery
