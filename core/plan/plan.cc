#include "core/plan/plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/util/random.h"

namespace crosstalk {
namespace {

const char* tcp_engine_name(const WorkloadPlan& shuffle) {
  const auto on_dpdk =
      std::ranges::count(shuffle.ranks, TransportKind::dpdk, &Rank::transport_kind);
  if (on_dpdk == 0) {
    return "kernel";
  }
  return on_dpdk == std::ssize(shuffle.ranks) ? "dpdk" : "mixed";
}

}  // namespace

bool WorkloadPlan::uses_dpdk() const {
  return std::ranges::count(ranks, TransportKind::dpdk, &Rank::transport_kind) > 0;
}

bool WorkloadPlan::has_ring_per_rail() const {
  const CollectiveSpec* collective_spec = collective();
  return collective_spec != nullptr && collective_spec->placement == Placement::rail &&
         collective_spec->op != Op::alltoall;
}

std::uint32_t WorkloadPlan::ring_size() const {
  const auto rings = static_cast<std::uint32_t>(rails - lost_rails.size());
  return has_ring_per_rail() ? rank_count() / rings : rank_count();
}

std::uint32_t WorkloadPlan::rotated_nics() const {
  const CollectiveSpec* collective_spec = collective();
  return collective_spec != nullptr && collective_spec->rotates ? rails : 1;
}

std::uint32_t WorkloadPlan::next_rank(std::uint32_t rank) const {
  const std::uint32_t size = ring_size();
  return rank - rank % size + (rank + 1) % size;
}

bool WorkloadPlan::stays_on_rails() const {
  const CollectiveSpec* collective_spec = collective();
  return has_ring_per_rail() || rotated_nics() > 1 || shuffle_rails() > 1 ||
         (collective_spec != nullptr && collective_spec->cross_rail == CrossRail::host);
}

void WorkloadPlan::reorder(const std::vector<std::uint32_t>& order) {
  const std::vector<Rank> old_ranks = std::exchange(ranks, {});
  for (const std::uint32_t index : order) {
    ranks.push_back(old_ranks.at(index));
  }
}

const TrainingStep* WorkloadPlan::step() const {
  const CollectiveSpec* collective_spec = collective();
  return collective_spec != nullptr && collective_spec->step ? &*collective_spec->step : nullptr;
}

const Job* WorkloadPlan::job() const {
  const CollectiveSpec* collective_spec = collective();
  return collective_spec != nullptr && collective_spec->job ? &*collective_spec->job : nullptr;
}

const Ingest* WorkloadPlan::ingest() const {
  const ShuffleSpec* shuffle_spec = shuffle();
  return shuffle_spec != nullptr && shuffle_spec->ingest ? &*shuffle_spec->ingest : nullptr;
}

std::uint8_t WorkloadPlan::service_level() const {
  return visit([](const CollectiveSpec& ring) { return ring.verbs.service_level; },
               [](const ShuffleSpec&) { return std::uint8_t{0}; },
               [](const ProbeSpec& ping) { return ping.service_level; });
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
    // A Fisher-Yates shuffle. std::shuffle may give another order with another standard library.
    for (std::size_t remaining = phases.size() - first; remaining > 1; --remaining) {
      std::swap(phases[first + remaining - 1], phases[first + random.below(remaining)]);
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
  return rank_names_where(plan, workload, [](std::size_t) { return true; });
}

std::vector<std::string> rank_names_where(const Plan& plan, const WorkloadPlan& workload,
                                          const std::function<bool(std::size_t)>& predicate) {
  std::vector<std::string> names;
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    if (predicate(rank)) {
      names.push_back(rank_name(plan, workload.ranks[rank]));
    }
  }
  return names;
}

std::vector<std::vector<std::string>> nics_by_leaf(const Plan& plan) {
  std::map<std::uint32_t, std::size_t> nics_per_host;
  for (const Leaf& leaf : plan.topology.leaves) {
    for (const NicId& nic : leaf.nics) {
      ++nics_per_host[nic.host];
    }
  }
  std::vector<std::vector<std::string>> names;
  for (const Leaf& leaf : plan.topology.leaves) {
    names.emplace_back();
    for (const auto& [host, nic] : leaf.nics) {
      names.back().push_back(rank_name(plan, {host, nics_per_host[host] > 1 ? nic : ""}));
    }
  }
  return names;
}

std::string phase_name(const Plan& plan, const Phase& phase) {
  return phase.together() ? "together" : plan.workloads.at(phase.workloads.at(0)).name + " alone";
}

std::string transport_kind_name(const WorkloadPlan& workload) {
  if (workload.uses_rdma()) {
    return "rdma";
  }
  return workload.shuffle() != nullptr ? tcp_engine_name(workload) : "tcp";
}

std::string_view clock_name(const WorkloadPlan& workload) {
  const auto timed_by_nic = std::ranges::count_if(
      workload.ranks, [](const Rank& rank) { return rank.port && rank.port->nic_clock; });
  if (timed_by_nic == 0) {
    return "host";
  }
  return timed_by_nic == std::ssize(workload.ranks) ? "nic" : "mixed";
}

std::string_view kind_name(const WorkloadPlan& workload) {
  return name_of(workload_kind_of(workload.spec));
}

bool is_emulated(const Plan& plan) {
  return std::ranges::any_of(plan.workloads, [](const WorkloadPlan& workload) {
    return std::ranges::any_of(workload.ranks,
                               [](const Rank& rank) { return rank.port && rank.port->emulated; });
  });
}

}  // namespace crosstalk
