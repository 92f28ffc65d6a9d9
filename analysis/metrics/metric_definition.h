#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/format/quantity.h"
#include "analysis/metrics/metrics.h"

// The columns of the metric table in metric_table.h, and what follows from one row.

namespace crosstalk::analysis {

enum class Better : std::uint8_t { neither, higher, lower };

// Where a metric appears among a workload's results. The scopes that end in "_and_rail" also appear
// under "rails.N." if the workload runs one ring on each rail.
enum class MetricScope : std::uint8_t {
  workload,  // Once.
  phase,     // Under "alone.", and under "together." if the run has several workloads.
  phase_and_rail,
  interference,  // Once, if the run has several workloads.
  interference_and_rail,
};

// The workloads that have a metric.
enum class AppliesTo : std::uint8_t {
  all,
  collective,
  rdma_collective,
  training_step,
  job,
  shuffle,
  staged_shuffle,
  ingest,
  collective_or_shuffle,
  rdma,
  tcp,
  beside_shuffle,      // A collective or probe in a run that also has a shuffle.
  beside_rare_bursts,  // The same, if a shuffle bursts once in each phase.
};

// The columns that only a few metrics need. MetricInfo explains those that it shares.
struct MetricOptions {
  // If set, `crosstalk compare` lists the metric under this title. To test a change it needs the
  // metric's value in each round, from distribution.cc.
  std::string_view compared_as;
  const Statistic* statistic = nullptr;
  // The phase that the metric comes from, if its scope does not say.
  std::optional<PhaseKind> phase;
  bool needs_burst_times = false;
  bool needs_gaps = false;
  std::string_view path_alone;
  std::optional<double> value_alone;
  bool is_share_of_ceiling = false;
};

struct MetricDefinition {
  std::string_view path;  // Without a prefix such as "rails.0." or "alone.".
  Unit unit = Unit::number;
  Better better = Better::neither;
  MetricInfo::Role role = MetricInfo::Role::fact;
  MetricScope scope = MetricScope::workload;
  AppliesTo applies_to = AppliesTo::all;
  std::string_view help;
  MetricOptions options;

  constexpr bool is_per_phase() const {
    return scope == MetricScope::phase || scope == MetricScope::phase_and_rail;
  }
  constexpr bool is_per_rail() const {
    return scope == MetricScope::phase_and_rail || scope == MetricScope::interference_and_rail;
  }
  constexpr bool needs_several_workloads() const {
    return scope == MetricScope::interference || scope == MetricScope::interference_and_rail;
  }
  // The type of the metric's value in JSON.
  Metric::Kind kind() const;
};

// Selects one instance of a metric that exists for each phase or each rail.
struct MetricPlace {
  std::optional<PhaseKind> phase;
  std::optional<std::uint32_t> rail;
};

// Returns the full path, such as "rails.0.alone.busbw_GBps".
std::string path_of(const MetricDefinition& definition, MetricPlace place);
MetricInfo metric_info(const MetricDefinition& definition, MetricPlace place,
                       const WorkloadPlan& workload);

struct DeclaredMetric {
  std::string path;
  MetricInfo info;
};

// Returns every metric that the table gives this workload. It needs no measurements, so checks can
// be validated before a run.
std::vector<DeclaredMetric> declared_metrics(const Plan& plan, const WorkloadPlan& workload);

}  // namespace crosstalk::analysis
