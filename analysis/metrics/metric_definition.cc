#include "analysis/metrics/metric_definition.h"

#include <fmt/core.h>

#include "analysis/metrics/metric_table.h"
#include "analysis/metrics/slowdown.h"
#include "core/model/ceiling.h"

namespace crosstalk::analysis {
namespace {

bool includes(AppliesTo applies_to, const Plan& plan, const WorkloadPlan& workload) {
  switch (applies_to) {
    case AppliesTo::all:
      break;
    case AppliesTo::collective:
      return workload.collective() != nullptr;
    case AppliesTo::rdma_collective:
      return workload.collective() != nullptr && workload.uses_rdma();
    case AppliesTo::training_step:
      return workload.step() != nullptr;
    case AppliesTo::job:
      return workload.job() != nullptr;
    case AppliesTo::shuffle:
      return workload.shuffle() != nullptr;
    case AppliesTo::staged_shuffle:
      return workload.shuffle() != nullptr && workload.shuffle()->staging;
    case AppliesTo::ingest:
      return workload.ingest() != nullptr;
    case AppliesTo::collective_or_shuffle:
      return workload.collective() != nullptr || workload.shuffle() != nullptr;
    case AppliesTo::rdma:
      return workload.uses_rdma();
    case AppliesTo::tcp:
      return !workload.uses_rdma();
    case AppliesTo::beside_shuffle:
      return meets_bursts(plan, workload);
    case AppliesTo::beside_rare_bursts:
      return meets_bursts(plan, workload) && rare_burst_period(plan);
  }
  return true;
}

std::vector<MetricPlace> places_of(const MetricDefinition& definition, const Plan& plan,
                                   const WorkloadPlan& workload) {
  const bool several_workloads = plan.workloads.size() > 1;
  std::vector<MetricPlace> places;
  const auto add_places = [&](std::optional<std::uint32_t> rail) {
    if (definition.is_per_phase()) {
      places.push_back({PhaseKind::alone, rail});
      if (several_workloads) {
        places.push_back({PhaseKind::together, rail});
      }
    } else if (several_workloads || !definition.needs_several_workloads()) {
      places.push_back({.rail = rail});
    }
  };
  add_places(std::nullopt);
  if (definition.is_per_rail() && workload.has_ring_per_rail()) {
    for (std::uint32_t rail = 0; rail < workload.rails; ++rail) {
      add_places(rail);
    }
  }
  return places;
}

}  // namespace

Metric::Kind MetricDefinition::kind() const {
  if (role == MetricInfo::Role::slowdown) {
    return Metric::Kind::slowdown;
  }
  if (unit == Unit::flag) {
    return Metric::Kind::flag;
  }
  return unit == Unit::count || unit == Unit::bytes ? Metric::Kind::count : Metric::Kind::real;
}

std::string path_of(const MetricDefinition& definition, MetricPlace place) {
  return fmt::format("{}{}{}", place.rail ? fmt::format("rails.{}.", *place.rail) : "",
                     place.phase ? fmt::format("{}.", name_of(*place.phase)) : "", definition.path);
}

MetricInfo metric_info(const MetricDefinition& definition, MetricPlace place,
                       const WorkloadPlan& workload) {
  const MetricOptions& options = definition.options;
  return {
      .role = definition.role,
      .phase = place.phase ? place.phase : options.phase,
      .statistic = options.statistic,
      .needs_burst_times = options.needs_burst_times,
      .needs_gaps = options.needs_gaps,
      .path_alone = place.phase ? path_of(definition, {PhaseKind::alone, place.rail})
                                : std::string(options.path_alone),
      .value_alone = options.value_alone,
      .has_unattainable_ceiling = options.is_share_of_ceiling && !ceiling_is_attainable(workload)};
}

std::vector<DeclaredMetric> declared_metrics(const Plan& plan, const WorkloadPlan& workload) {
  std::vector<DeclaredMetric> declared;
  for (const MetricDefinition& definition : kMetricTable) {
    if (includes(definition.applies_to, plan, workload)) {
      for (const MetricPlace& place : places_of(definition, plan, workload)) {
        declared.push_back({path_of(definition, place), metric_info(definition, place, workload)});
      }
    }
  }
  return declared;
}

}  // namespace crosstalk::analysis
