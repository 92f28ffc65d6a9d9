#pragma once

#include <string>
#include <vector>

#include "core/runtime/workload.h"
#include "core/util/error.h"

// Builds small plans and assignments for unit tests.

namespace crosstalk::test {

inline WorkloadPlan workload_of(std::string name, decltype(WorkloadPlan::spec) spec,
                                std::uint32_t ranks) {
  WorkloadPlan workload{.name = std::move(name), .spec = std::move(spec)};
  const TransportKind transport =
      workload.visit([](const CollectiveSpec&) { return TransportKind::rdma; },
                     [](const ShuffleSpec&) { return TransportKind::dpdk; },
                     [](const ProbeSpec&) { return TransportKind::rdma; });
  for (std::uint32_t host = 0; host < ranks; ++host) {
    workload.ranks.push_back({.host = host, .transport_kind = transport});
  }
  return workload;
}

// Returns a plan with one host for each rank of the first workload, named h1, h2 and so on.
inline Plan plan_of(std::vector<WorkloadPlan> workloads) {
  Plan plan{.name = "test", .workloads = std::move(workloads)};
  for (const Rank& rank : plan.workloads.front().ranks) {
    plan.hosts.push_back({.name = "h" + std::to_string(rank.host + 1)});
  }
  return plan;
}

inline Assignment assignment_of(const WorkloadPlan& workload, std::uint32_t rank,
                                std::string address = "127.0.0.1") {
  return {workload,
          rank,
          {.name = "lo", .address = std::move(address)},
          rank_names(plan_of({workload}), workload),
          7};
}

// Returns the text of the Error that `action` throws, or an empty string if it throws none.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace crosstalk::test
