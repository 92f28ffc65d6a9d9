#include "analysis/stats/rare_bursts.h"

#include <algorithm>

namespace crosstalk::analysis {
namespace {

bool is_rare(const WorkloadPlan& workload) {
  return workload.shuffle() != nullptr && workload.shuffle()->once_per_phase;
}

void extend(std::optional<Span>& span, const Sample& sample) {
  const Span own{sample.began, sample.began + sample.duration};
  span = span ? Span{std::min(span->begin, own.begin), std::max(span->end, own.end)} : own;
}

// With other loads, the time alone would credit their effect to the rare burst, and so scale it
// away. Nothing is scaled if no sample shows the time without the burst.
double mean_without_burst(const RareBurstCost& cost, double together, double alone) {
  return cost.has_other_load ? cost.mean_outside.value_or(together) : alone;
}

}  // namespace

std::optional<Nanos> rare_burst_period(const Plan& plan) {
  std::optional<Nanos> shortest;
  for (const WorkloadPlan& workload : plan.workloads) {
    if (is_rare(workload)) {
      shortest = std::min(shortest.value_or(Nanos::max()), workload.shuffle()->every.value_or(0ns));
    }
  }
  return shortest;
}

std::optional<RareBurstCost> rare_burst_cost(const Plan& plan, const PhaseRecord& record,
                                             const WorkloadPlan& workload,
                                             std::span<const RankResult> ring,
                                             const SampleReader& read) {
  std::optional<Span> burst;
  bool burst_finished = true;
  for (const RankResult& result : record.results) {
    if (is_rare(plan.workloads[result.workload])) {
      burst_finished &= result.counters.unfinished == 0;
      std::ranges::for_each(read(result), [&](const Sample& sample) { extend(burst, sample); });
    }
  }
  if (!burst) {
    return std::nullopt;
  }
  const Span in_flight = *burst;
  std::optional<Span> measured;
  double outside_time = 0;
  double outside_count = 0;
  for (const RankResult& result : timed_ranks(workload, ring)) {
    for (const Sample& sample : read(result)) {
      extend(measured, sample);
      if (sample.began + sample.duration <= in_flight.begin || sample.began >= in_flight.end) {
        outside_time += real(sample.duration.count());
        ++outside_count;
      }
    }
  }
  if (!measured) {
    return std::nullopt;
  }
  return RareBurstCost{
      .period = rare_burst_period(plan).value_or(plan.timing.phase),
      .measured = measured->end - measured->begin,
      .covers_burst =
          burst_finished && measured->begin <= in_flight.begin && in_flight.end <= measured->end,
      .has_other_load = std::ranges::any_of(plan.workloads,
                                            [&](const WorkloadPlan& other) {
                                              return &other != &workload && !is_rare(other) &&
                                                     other.probe() == nullptr;
                                            }),
      .mean_outside =
          outside_count > 0 ? std::optional(outside_time / outside_count) : std::nullopt};
}

double lost_time(const RareBurstCost& cost, double together, double alone) {
  return real(cost.measured.count()) * (1 - mean_without_burst(cost, together, alone) / together);
}

double mean_over_period(const RareBurstCost& cost, double together, double alone) {
  const double period = real(std::max(cost.period, cost.measured).count());
  return mean_without_burst(cost, together, alone) /
         (1 - lost_time(cost, together, alone) / period);
}

}  // namespace crosstalk::analysis
