#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <numbers>

#include "analysis/metrics/metrics.h"
#include "core/util/random.h"
#include "support/plans.h"

// Checks that the 95% interval contains the true slowdown about 95% of the time.

namespace crosstalk::analysis {
namespace {

constexpr int kSimulations = 2000;
constexpr std::uint32_t kRoundsOfRun = 5;
constexpr int kSamples = 1000;  // The minimum that gives p99 an interval.

// Sample times are log-normal. The logarithm has one part that drifts from phase to phase, and one
// that is correlated with the previous sample.
struct LogNormal {
  double centre;
  double spread;
};
constexpr double kDrift = 0.05;
constexpr double kAutocorrelation = 0.8;
constexpr LogNormal kAlone{13.8, 0.15};
constexpr LogNormal kTogether{14.2, 0.35};  // Slower, and more so in its tail.

double normal(Random& random) {
  const auto uniform = [&] { return (static_cast<double>(random.next() >> 11) + 0.5) * 0x1p-53; };
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

Measurement simulate_phase(const WorkloadPlan& workload, LogNormal times, Random& random) {
  SampleLog log(0, kSamples);
  const double drift = kDrift * normal(random);
  double state = normal(random);
  for (int index = 0; index < kSamples; ++index) {
    state = kAutocorrelation * state +
            std::sqrt(1 - kAutocorrelation * kAutocorrelation) * normal(random);
    log.record(
        {.index = index,
         .duration = Nanos{std::llround(std::exp(times.centre + drift + times.spread * state))}});
  }
  return measure(workload, std::array{log.result()}, 1s);
}

TEST(Coverage, TheIntervalHoldsAKnownSlowdownOnCorrelatedSamples) {
  const Plan plan = test::plan_of(
      {test::workload_of("a", ShuffleSpec{}, 1), test::workload_of("b", ShuffleSpec{}, 1)});
  const double shift = kTogether.centre - kAlone.centre;
  constexpr double kNormalP99 = 2.326348;
  struct Statistic {
    std::string path;
    double truth;
    double min_coverage;
    int covered = 0;
  };
  std::array statistics{
      Statistic{"slowdown.mean",
                std::exp(shift +
                         (kTogether.spread * kTogether.spread - kAlone.spread * kAlone.spread) / 2),
                0.92},
      Statistic{"slowdown.p50", std::exp(shift), 0.92},
      Statistic{"slowdown.p99", std::exp(shift + kNormalP99 * (kTogether.spread - kAlone.spread)),
                0.88}};

  for (int simulation = 0; simulation < kSimulations; ++simulation) {
    Random random(derive_seed(1, simulation));
    Observations seen(plan);
    WorkloadSeries& series = seen.series[0];
    for (std::uint32_t round = 0; round < kRoundsOfRun; ++round) {
      series.alone.add(round, simulate_phase(plan.workloads[0], kAlone, random));
      series.together.add(round, simulate_phase(plan.workloads[0], kTogether, random));
    }
    const Metrics metrics = metrics_of(AnalysisContext(plan, seen), 0);
    for (Statistic& statistic : statistics) {
      const Interval interval = metrics.at(statistic.path).interval.value_or(Interval{});
      statistic.covered +=
          interval.low <= statistic.truth && statistic.truth <= interval.high ? 1 : 0;
    }
  }
  for (const Statistic& statistic : statistics) {
    const double coverage = static_cast<double>(statistic.covered) / kSimulations;
    std::cout << statistic.path << " is covered in " << 100 * coverage << "%\n";
    EXPECT_GE(coverage, statistic.min_coverage) << statistic.path;
    EXPECT_LE(coverage, 0.98) << statistic.path;
  }
}

}  // namespace
}  // namespace crosstalk::analysis
