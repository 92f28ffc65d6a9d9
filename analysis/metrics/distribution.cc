#include "analysis/metrics/distribution.h"

#include <algorithm>

#include "analysis/fabric/traffic.h"
#include "analysis/metrics/metric_table.h"

namespace crosstalk::analysis {
namespace {

// Thins the samples to a curve that looks smooth on both a linear and a logarithmic axis.
std::vector<TailPoint> tail_of(std::vector<Weighted> times) {
  constexpr double kWidestStep = 0.01;
  constexpr double kWidestFactor = 0.93;
  std::ranges::sort(times, {}, &Weighted::value);
  double total = 0;
  for (const Weighted& time : times) {
    total += time.weight;
  }
  std::vector<TailPoint> tail;
  double left = total;
  double next_share = 1;
  for (const Weighted& time : times) {
    const double share = std::max(left, time.weight) / total;
    if (share <= next_share || &time == &times.back()) {
      tail.push_back({time.value / 1e3, share});
      next_share = std::max(share - kWidestStep, share * kWidestFactor);
    }
    left -= time.weight;
  }
  return tail;
}

std::vector<double> rank_means_of(const WorkloadPlan& workload, const Series& series) {
  const bool by_message = workload.collective() != nullptr && workload.uses_rdma();
  std::vector<double> means(series.rank_count());
  for (std::size_t rank = 0; rank < means.size(); ++rank) {
    means[rank] =
        (by_message ? series.messages(rank).mean : series.per_sample(&Counters::total_ns, rank)) /
        1e3;
  }
  return means;
}

// Returns zero if the round has too few samples for the statistic.
double value_in(const Round& round, const Statistic& statistic) {
  return round.count >= statistic.min_samples_per_phase ? statistic.of(round) : 0;
}

void add_rounds(const WorkloadPlan& workload, const Series& series, PhaseKind phase,
                Distribution& distribution) {
  const auto add = [&](MetricId id, double value) {
    distribution.rounds[path_of(id.definition(), {phase})].push_back(value);
  };
  for (const auto& entry : series.rounds()) {
    const Round& round = entry.second;
    for (const MetricId id : MetricIds{"time_us.mean", "time_us.p50", "time_us.p99"}) {
      add(id, value_in(round, id.statistic()) / kNanosPerMicro);
    }
    workload.visit(
        [&](const CollectiveSpec&) {
          add("rank_mean_us.max", round.slowest_rank / kNanosPerMicro);
          add("busbw_GBps",
              round.count > 0 ? bus_bandwidth(workload, exchange_time(workload, round)) : 0);
        },
        [&](const ShuffleSpec&) { add("goodput_Gbps", round.goodput.per_second / 1e9); },
        [](const ProbeSpec&) {});
  }
}

}  // namespace

std::vector<double> Distribution::rounds_of(const std::string& path) const {
  const auto found = rounds.find(path);
  return found == rounds.end() ? std::vector<double>{} : found->second;
}

Distribution distribution_of(const WorkloadPlan& workload, const WorkloadSeries& series) {
  Distribution distribution{
      {tail_of(series.alone.times()), rank_means_of(workload, series.alone)},
      {tail_of(series.together.times()), rank_means_of(workload, series.together)}};
  add_rounds(workload, series.alone, PhaseKind::alone, distribution);
  add_rounds(workload, series.together, PhaseKind::together, distribution);
  for (const auto& [alone, together] : series.pairs()) {
    for (const MetricId id : MetricIds{"slowdown.mean", "slowdown.p50", "slowdown.p99"}) {
      const bool is_known =
          value_in(*alone, id.statistic()) > 0 && value_in(*together, id.statistic()) > 0;
      distribution.rounds[path_of(id.definition(), {})].push_back(
          is_known ? slowdown_in(id.statistic(), *alone, *together) : 0);
    }
  }
  if (std::vector<double> ratios = in_burst_ratios(series); !ratios.empty()) {
    distribution.rounds[path_of(MetricId("slowdown.in_burst").definition(), {})] =
        std::move(ratios);
  }
  std::erase_if(distribution.rounds,
                [](const auto& entry) { return std::ranges::min(entry.second) <= 0; });
  return distribution;
}

}  // namespace crosstalk::analysis
