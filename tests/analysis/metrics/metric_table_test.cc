#include "analysis/metrics/metric_table.h"

#include <gmock/gmock.h>

#include <set>

#include "analysis/metrics/checks.h"
#include "analysis/metrics/metric_text.h"
#include "support/modelled_run.h"
#include "support/plans.h"

namespace crosstalk::analysis::metric_table_test {
namespace {

// Between them, these workloads have every metric.
std::vector<WorkloadPlan> varied_workloads() {
  const ParallelLayout layout{.dp = 2, .gpus_per_host = 1};
  const Job job{.full = layout, .layout = layout, .model = Model{.parameters = 1024}};
  std::vector<WorkloadPlan> workloads{
      test::workload_of("ring", CollectiveSpec{}, 2),
      test::workload_of("step", CollectiveSpec{.step = TrainingStep{}}, 2),
      test::workload_of("job", CollectiveSpec{.step = TrainingStep{}, .job = job}, 2),
      test::workload_of("shuffle", ShuffleSpec{}, 2),
      test::workload_of("staged", ShuffleSpec{.staging = kMiB}, 2),
      test::workload_of("ingest", ShuffleSpec{.ingest = Ingest{}}, 2),
      test::workload_of("probe", ProbeSpec{}, 2)};
  WorkloadPlan over_tcp =
      test::workload_of("tcp", CollectiveSpec{.transport = TransportKind::kernel}, 2);
  for (Rank& rank : over_tcp.ranks) {
    rank.transport_kind = TransportKind::kernel;
  }
  workloads.push_back(over_tcp);
  WorkloadPlan on_rails =
      test::workload_of("rails", CollectiveSpec{.placement = Placement::rail}, 4);
  on_rails.rails = 2;
  for (std::uint32_t rank = 0; rank < 4; ++rank) {
    on_rails.ranks[rank].host = rank % 2;
    on_rails.ranks[rank].rail = rank / 2;
  }
  workloads.push_back(on_rails);
  return workloads;
}

// Returns the paths of the first workload's metrics.
std::vector<std::string> expect_declared_metrics_are_computed(const Plan& plan) {
  const Observations nothing(plan);
  const Metrics metrics = metrics_of(AnalysisContext(plan, nothing), 0);
  std::vector<std::string> computed;
  std::ranges::transform(metrics.entries(), std::back_inserter(computed), &Metrics::Entry::path);
  std::vector<std::string> declared;
  std::ranges::transform(declared_metrics(plan, plan.workloads[0]), std::back_inserter(declared),
                         &DeclaredMetric::path);
  std::ranges::sort(computed);
  std::ranges::sort(declared);
  EXPECT_EQ(computed, declared) << plan.workloads[0].name;
  return computed;
}

TEST(MetricTable, DeclaresExactlyTheMetricsThatAreComputed) {
  const ShuffleSpec rare{.every = 1h, .once_per_phase = true};
  std::set<std::string> seen;
  for (const WorkloadPlan& workload : varied_workloads()) {
    for (const Plan& plan : {test::plan_of({workload}),
                             test::plan_of({workload, test::workload_of("b", ProbeSpec{}, 2)}),
                             test::plan_of({workload, test::workload_of("b", rare, 2)}),
                             test::plan_of({workload, test::workload_of("b", ShuffleSpec{}, 2)})}) {
      const std::vector<std::string> paths = expect_declared_metrics_are_computed(plan);
      seen.insert(paths.begin(), paths.end());
    }
  }
  for (const MetricDefinition& metric : kMetricTable) {
    const auto phase = metric.is_per_phase() ? std::optional(PhaseKind::alone) : std::nullopt;
    EXPECT_TRUE(seen.contains(path_of(metric, {phase}))) << "no workload here has " << metric.path;
  }
}

TEST(MetricTable, HasUniquePathsAndHelpForEachRow) {
  for (const MetricDefinition& metric : kMetricTable) {
    EXPECT_EQ(std::ranges::count(kMetricTable, metric.path, &MetricDefinition::path), 1)
        << metric.path;
    EXPECT_TRUE(metric.help.ends_with('.')) << metric.path;
  }
}

std::string text_of_check(double value, Unit unit, double limit) {
  return checked_value_text(with_limit({.value = value, .unit = unit}, {.limit = limit}));
}

TEST(CheckedValueText, UsesTheMetricsUnit) {
  EXPECT_EQ(text_of_check(41'500, Unit::micros, 50'000), "41.5 ms, limit 50.0 ms");
  EXPECT_EQ(text_of_check(48.25, Unit::gigabytes, 45), "48.25 GB/s, limit 45 GB/s");
  EXPECT_EQ(text_of_check(0.42, Unit::share, 0.01), "42%, limit 1%");
  EXPECT_EQ(text_of_check(2.21, Unit::ratio, 1.15), "2.21×");
  EXPECT_EQ(text_of_check(0, Unit::flag, 1), "false");
  EXPECT_EQ(text_of_check(12, Unit::count, 0), "12");
  EXPECT_EQ(checked_value_text({.value = 0.2, .interval = Interval{0.1, 0.3}, .unit = Unit::share}),
            "20%, interval 10% to 30%");
}

TEST(CheckedValueText, ShowsMoreDigitsWhereRoundingWouldHideAMiss) {
  EXPECT_EQ(text_of_check(50'001, Unit::micros, 50'000), "50001 us, limit 50000 us");
  EXPECT_EQ(text_of_check(0.899, Unit::share, 0.9), "89.9%, limit 90%");
}

TEST(CheckedValueText, AcceptsAnyLimit) {
  EXPECT_EQ(text_of_check(2000, Unit::micros, 1e30), "2.00 ms, limit 1e+30 us");
  EXPECT_THAT(text_of_check(2048, Unit::bytes, -1), testing::EndsWith("limit -1 bytes"));
}

TEST(CheckedValueText, GetsItsUnitFromTheTable) {
  const Summary summary =
      test::ModelledRun{.checks = {"etl.alone.overloaded == false"}}.summarize();
  EXPECT_EQ(checked_value_text(summary.checks.at(0).metric), "false");
}

}  // namespace
}  // namespace crosstalk::analysis::metric_table_test
