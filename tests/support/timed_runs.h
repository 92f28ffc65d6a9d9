#pragma once

#include <array>
#include <cmath>
#include <random>

#include "analysis/verdict/summary.h"
#include "support/plans.h"

// Makes the summaries of runs whose true times are known, for testing what compares runs.

namespace crosstalk::test {

// A ring beside a shuffle, with times that differ from phase to phase.
struct TimedFabric {
  double ring_alone = 1e6;  // In nanoseconds, like the next two.
  double ring_together = 2e6;
  double etl_together = 8e6;
  double noise = 0.005;
  double run_noise = 0;  // How much each of those times also differs from run to run.
  std::uint32_t rounds = 5;
  bool stalls = false;
  analysis::RunHeader run{.plan = plan_of({workload_of("ring", CollectiveSpec{.size = kMiB}, 2),
                                           workload_of("etl", ShuffleSpec{.burst = kMiB}, 2)}),
                          .state = analysis::RunState::complete};
};

class TimedRuns {
 public:
  analysis::Summary simulate(TimedFabric fabric) {
    fabric.run.plan.timing.rounds = fabric.rounds;
    std::array usual{fabric.ring_alone, 4e6, fabric.ring_together, fabric.etl_together};
    for (double& nanos : usual) {
      nanos *= fabric.run_noise > 0 ? scatter(fabric.run_noise) : 1;
    }
    analysis::Summarizer summarizer(fabric.run);
    for (const Phase& phase : phases_of(fabric.run.plan)) {
      analysis::PhaseRecord record{phase};
      for (const std::uint32_t workload : phase.workloads) {
        const double nanos =
            usual.at(workload + (phase.together() ? 2 : 0)) * scatter(fabric.noise);
        for (const std::uint32_t rank : {0, 1}) {
          record.results.push_back(
              result_of(workload, rank, nanos, fabric.stalls && phase.together()));
        }
      }
      summarizer.add(record);
    }
    return summarizer.summary();
  }

 private:
  double scatter(double spread) { return std::lognormal_distribution(0.0, spread)(random_); }

  RankResult result_of(std::uint32_t workload, std::uint32_t rank, double nanos, bool stalls) {
    SampleLog log(1, 8);
    while (log.count() < 5) {
      const double time = nanos * scatter(0.01);
      log.record({log.count(), 0ns, Nanos{std::llround(time)}, !stalls || log.count() > 0});
    }
    RankResult result = log.result();
    result.workload = workload;
    result.rank = rank;
    result.counters.bytes_measured = std::llround(1e15 / nanos);
    result.counters.verified = 1;
    result.counters.drained = 1;
    return result;
  }

  std::mt19937_64 random_{Plan{}.seed};
};

}  // namespace crosstalk::test
