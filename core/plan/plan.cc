#include "core/plan/plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/util/random.h"

namespace crosstalk {

std::optional<int> Qos::priority_of(Dscp dscp) const {
  if (dscp >= priorities.size()) {
    return std::nullopt;
  }
  return priorities[dscp] == '-' ? 0 : priorities[dscp] - '0';
}

bool WorkloadPlan::has_ring_per_rail() const {
  const CollectiveSpec* own = collective();
  return own != nullptr && own->placement == Placement::rail && own->op != Op::alltoall;
}

std::uint32_t WorkloadPlan::ring_size() const {
  const auto rings = static_cast<std::uint32_t>(rails - lost_rails.size());
  return has_ring_per_rail() ? rank_count() / rings : rank_count();
}

std::uint32_t WorkloadPlan::next_rank(std::uint32_t rank) const {
  const std::uint32_t size = ring_size();
  return rank - rank % size + (rank + 1) % size;
}

bool WorkloadPlan::keeps_to_rails() const {
  const CollectiveSpec* own = collective();
  return has_ring_per_rail() || (own != nullptr && own->cross_rail == CrossRail::host);
}

void WorkloadPlan::reorder(const std::vector<std::uint32_t>& order) {
  const std::vector<Rank> before = std::exchange(ranks, {});
  for (const std::uint32_t number : order) {
    ranks.push_back(before.at(number));
  }
}

const TrainingStep* WorkloadPlan::step() const {
  const CollectiveSpec* own = collective();
  return own != nullptr && own->step ? &*own->step : nullptr;
}

const Ingest* WorkloadPlan::ingest() const {
  const ShuffleSpec* own = shuffle();
  return own != nullptr && own->ingest ? &*own->ingest : nullptr;
}

std::uint8_t WorkloadPlan::service_level() const {
  if (const CollectiveSpec* ring = collective()) {
    return ring->verbs.service_level;
  }
  return probe() != nullptr ? probe()->service_level : 0;
}

std::vector<std::uint32_t> all_workloads(const Plan& plan) {
  std::vector<std::uint32_t> all(plan.workloads.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<Phase> phases_of(const Plan& plan) {
  const std::vector<std::uint32_t> all = all_workloads(plan);
  Random random(plan.seed);
  std::vector<Phase> phases;
  for (std::uint32_t round = 0; round < plan.timing.rounds; ++round) {
    const std::size_t first = phases.size();
    if (!plan.only_together) {
      for (const std::uint32_t workload : all) {
        phases.push_back({round, {workload}});
      }
    }
    if (all.size() > 1 || plan.only_together) {
      phases.push_back({round, all});
    }
    for (std::size_t left = phases.size() - first; left > 1; --left) {
      std::swap(phases[first + left - 1], phases[first + random.below(left)]);
    }
  }
  return phases;
}

std::uint64_t round_seed(const Plan& plan, std::uint32_t round, std::uint32_t workload) {
  return derive_seed(plan.seed, round, workload);
}

std::string rank_name(const Plan& plan, const Rank& rank) {
  const std::string& host = plan.hosts.at(rank.host).name;
  return rank.nic.empty() ? host : host + "/" + rank.nic;
}

std::vector<std::string> rank_names(const Plan& plan, const WorkloadPlan& workload) {
  return names_of_ranks(plan, workload, [](std::size_t) { return true; });
}

std::vector<std::string> names_of_ranks(const Plan& plan, const WorkloadPlan& workload,
                                        const std::function<bool(std::size_t)>& chosen) {
  std::vector<std::string> names;
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    if (chosen(rank)) {
      names.push_back(rank_name(plan, workload.ranks[rank]));
    }
  }
  return names;
}

std::vector<std::vector<std::string>> nics_by_leaf(const Plan& plan) {
  std::map<std::uint32_t, std::size_t> counts;
  for (const Leaf& leaf : plan.topology.leaves) {
    for (const NicId& nic : leaf.nics) {
      ++counts[nic.host];
    }
  }
  std::vector<std::vector<std::string>> names;
  for (const Leaf& leaf : plan.topology.leaves) {
    names.emplace_back();
    for (const auto& [host, nic] : leaf.nics) {
      names.back().push_back(rank_name(plan, {host, counts[host] > 1 ? nic : ""}));
    }
  }
  return names;
}

std::string phase_name(const Plan& plan, const Phase& phase) {
  return phase.together() ? "together" : plan.workloads.at(phase.workloads.at(0)).name + " alone";
}

std::string transport_kind_name(const WorkloadPlan& workload) {
  if (workload.shuffle() == nullptr) {
    return workload.uses_rdma() ? "rdma" : "tcp";
  }
  const auto on_dpdk =
      std::ranges::count(workload.ranks, TransportKind::dpdk, &Rank::transport_kind);
  if (on_dpdk == 0) {
    return "kernel";
  }
  return on_dpdk == std::ssize(workload.ranks) ? "dpdk" : "mixed";
}

std::string_view clock_name(const WorkloadPlan& workload) {
  const auto stamped = std::ranges::count_if(
      workload.ranks, [](const Rank& rank) { return rank.port && rank.port->nic_clock; });
  if (stamped == 0) {
    return "host";
  }
  return stamped == std::ssize(workload.ranks) ? "nic" : "mixed";
}

std::string_view kind_name(const WorkloadPlan& workload) {
  return workload.ingest() != nullptr ? kWorkloadKinds.back()
                                      : kWorkloadKinds.at(workload.spec.index());
}

bool is_emulated(const Plan& plan) {
  return std::ranges::any_of(plan.workloads, [](const WorkloadPlan& workload) {
    return std::ranges::any_of(workload.ranks,
                               [](const Rank& rank) { return rank.port && rank.port->emulated; });
  });
}

}  // namespace crosstalk
