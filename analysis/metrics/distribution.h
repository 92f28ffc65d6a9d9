#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/stats/series.h"

// How a workload's times vary between samples, ranks and rounds. Charts and comparisons use this.

namespace crosstalk::analysis {

struct TailPoint {
  double micros = 0;
  double share = 0;  // The share of the samples that took at least this long.
};

struct PhaseDistribution {
  std::vector<TailPoint> tail;  // A few hundred points, closer together towards the slowest.
  // Each rank's mean time in microseconds: per message in an RDMA collective, or else per sample.
  std::vector<double> rank_means;
};

struct Distribution {
  PhaseDistribution alone;
  PhaseDistribution together;
  // Maps a metric's path to its value in each round. A metric is missing unless it is positive in
  // every round.
  std::map<std::string, std::vector<double>> rounds;

  std::vector<double> rounds_of(const std::string& path) const;
};

Distribution distribution_of(const WorkloadPlan& workload, const WorkloadSeries& series);

}  // namespace crosstalk::analysis
