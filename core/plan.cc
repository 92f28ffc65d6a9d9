#include "core/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/random.h"
#include "core/text.h"

namespace crosstalk {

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
    for (const std::uint32_t workload : all) {
      phases.push_back({round, {workload}});
    }
    if (all.size() > 1) {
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
  std::vector<std::string> names;
  names.reserve(workload.ranks.size());
  for (const Rank& rank : workload.ranks) {
    names.push_back(rank_name(plan, rank));
  }
  return names;
}

std::string phase_name(const Plan& plan, const Phase& phase) {
  return phase.together() ? "together" : plan.workloads.at(phase.workloads.at(0)).name + " alone";
}

std::string carrier_name(const WorkloadPlan& workload) {
  if (const auto* collective = workload.collective()) {
    return collective->transport == Carrier::rdma ? "rdma" : "tcp";
  }
  const auto on_dpdk = std::ranges::count(workload.ranks, Carrier::dpdk, &Rank::carrier);
  if (on_dpdk == 0) {
    return "kernel";
  }
  return on_dpdk == std::ssize(workload.ranks) ? "dpdk" : "mixed";
}

std::string describe(const WorkloadPlan& workload) {
  const std::string ranks_and_class =
      fmt::format("{}, {}", count_of(workload.ranks.size(), "rank"), format_dscp(workload.dscp));
  if (const auto* collective = workload.collective()) {
    return fmt::format("All-Reduce of {} over {}, {}", format_size(collective->size),
                       collective->transport == Carrier::rdma ? "RDMA" : "kernel TCP",
                       ranks_and_class);
  }
  const auto& shuffle = std::get<ShuffleSpec>(workload.spec);
  const std::string engine = carrier_name(workload);
  return fmt::format(
      "shuffle of {} {}{} over {} TCP, {}", format_size(shuffle.burst),
      shuffle.every ? "every " + format_duration(*shuffle.every) : "back to back",
      shuffle.rate ? " at up to " + format_rate(*shuffle.rate) : "",
      engine == "kernel" ? "kernel" : (engine == "dpdk" ? "DPDK" : "DPDK and kernel"),
      ranks_and_class);
}

bool is_emulated(const Plan& plan) {
  return std::ranges::any_of(plan.workloads, [](const WorkloadPlan& workload) {
    return std::ranges::any_of(workload.ranks,
                               [](const Rank& rank) { return rank.port && rank.port->emulated; });
  });
}

}  // namespace crosstalk
