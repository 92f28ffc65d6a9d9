#pragma once

#include <string>
#include <vector>

#include "core/runtime/workload.h"
#include "core/util/error.h"

namespace crosstalk::test {

inline WorkloadPlan workload_of(std::string name, decltype(WorkloadPlan::spec) spec,
                                std::uint32_t ranks) {
  WorkloadPlan workload{.name = std::move(name), .spec = std::move(spec)};
  for (std::uint32_t host = 0; host < ranks; ++host) {
    workload.ranks.push_back({.host = host,
                              .transport_kind = workload.shuffle() != nullptr
                                                    ? TransportKind::dpdk
                                                    : TransportKind::rdma});
  }
  return workload;
}

// Hosts h1, h2, ... for as many ranks as the first workload has.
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

// The text of the Error that `action` throws; empty if it throws none.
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
