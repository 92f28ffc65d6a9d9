#include "gen/agent/core_budget.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::agent {
namespace {

std::string remedy_for(const Plan& plan, std::span<const LocalRank> local_ranks,
                       std::size_t poll_threads) {
  std::string remedy = fmt::format("give it {} and start it as `crosstalk agent --cores {}`",
                                   count_of(poll_threads + 1, "core"),
                                   poll_threads > 1 ? fmt::format("1-{}", poll_threads) : "1");
  const auto threads_of = [&](const LocalRank& local_rank) {
    return plan.workloads[local_rank.workload].threads;
  };
  if (const LocalRank& widest = *std::ranges::max_element(local_ranks, {}, threads_of);
      threads_of(widest) > 1) {
    const WorkloadPlan& workload = plan.workloads[widest.workload];
    remedy += fmt::format(", or run with `--set {}.threads=1`",
                          workload.shuffle() != nullptr ? kind_name(workload) : workload.name);
  }
  return remedy;
}

}  // namespace

CoreBudget budget_cores(const Plan& plan, std::span<const LocalRank> local_ranks,
                        std::span<const std::optional<std::uint32_t>> numa_nodes,
                        std::span<const host::Core> listed, std::span<const host::Core> usable,
                        std::optional<double> cpu_limit) {
  if (!plan.loads) {
    return {};
  }
  const auto offered = listed.empty() ? usable.subspan(usable.empty() ? 0 : 1) : listed;
  const auto whole_cores = static_cast<std::size_t>(std::max(cpu_limit.value_or(INT32_MAX), 1.0));
  const bool is_limited = whole_cores < usable.size() && whole_cores <= offered.size();
  CoreBudget budget{.offered =
                        static_cast<std::uint32_t>(is_limited ? whole_cores - 1 : offered.size())};
  if (budget.offered >= numa_nodes.size()) {
    budget.cores = host::assign_cores(offered, numa_nodes);
  }
  if (budget.cores.size() == numa_nodes.size()) {
    const auto spare = std::ranges::find_if(usable, [&](const host::Core& core) {
      return std::ranges::count(budget.cores, core.cpu, &host::Core::cpu) == 0;
    });
    budget.spare_cpu = spare == usable.end() ? std::nullopt : std::optional(spare->cpu);
    return budget;
  }
  const std::string shortage =
      fmt::format("the agent has too few cores: {} to spare for {}", budget.offered,
                  count_of(numa_nodes.size(), "data-plane thread"));
  const std::string remedy =
      is_limited
          ? fmt::format("raise its container's CPU limit to {} or more", numa_nodes.size() + 1)
          : remedy_for(plan, local_ranks, numa_nodes.size());
  // A real NIC's receive ring would overflow many times during one sleep.
  const bool drives_nic = std::ranges::any_of(local_ranks, [&](const LocalRank& local_rank) {
    return plan.workloads[local_rank.workload].ranks[local_rank.rank].transport_kind ==
               TransportKind::dpdk &&
           !local_rank.port.emulated;
  });
  if (drives_nic || !listed.empty()) {
    throw Error(Problem{shortage, remedy});
  }
  budget.warnings.push_back(fmt::format("{}, so it sleeps between polls; {}", shortage, remedy));
  return budget;
}

}  // namespace crosstalk::agent
