#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/stats/series.h"

// How a workload's times vary: between samples, ranks and rounds.

namespace crosstalk::analysis {

struct TailPoint {
  double micros = 0;
  double share = 0;  // Of the samples that took at least so long.
};

struct PhaseDistribution {
  std::vector<TailPoint> tail;  // A few hundred points, closer together towards the slowest.
  // Each rank's mean, in microseconds: of its RDMA messages in a collective, or else its samples.
  std::vector<double> rank_means;
};

struct Distribution {
  PhaseDistribution alone;
  PhaseDistribution together;
  // By a figure's path: its value in each round. Missing unless every round has one above zero.
  std::map<std::string, std::vector<double>> rounds;

  std::vector<double> rounds_of(const std::string& path) const;
};

Distribution distribution_of(const WorkloadPlan& workload, const WorkloadSeries& series);

}  // namespace crosstalk::analysis
