#include "analysis/traffic.h"

#include "core/ceiling.h"

namespace crosstalk::analysis {

double bus_factor(const WorkloadPlan& workload) {
  const double ranks = real(workload.ranks.size());
  return 2 * (ranks - 1) / ranks;
}

std::vector<Traffic> traffic_of(const Plan& plan, const WorkloadPlan& workload,
                                const Series& series) {
  constexpr double kBitNanos = 8e9;  // From bytes each nanosecond.
  std::vector<Traffic> ranks(workload.ranks.size());
  if (series.count() == 0 || workload.probe() != nullptr) {
    return ranks;
  }
  if (const CollectiveSpec* collective = workload.collective()) {
    const double bus = kBitNanos * real(collective->size) * bus_factor(workload) / series.mean();
    ranks.assign(ranks.size(), {bus, bus});
    return ranks;
  }
  // Every sender sends the same bursts, so its part of the bursts is its part of the goodput.
  const double per_byte = kBitNanos / real(series.measured(plan).count());
  const double per_burst =
      per_byte * real(series.total(&Counters::bytes_measured)) / real(series.count());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    ranks[rank] = {per_burst * real(series.total(&Counters::samples, rank)),
                   per_byte * real(series.total(&Counters::bytes_measured, rank))};
  }
  return ranks;
}

std::vector<Traffic> link_shares_of(const Plan& plan, const WorkloadPlan& workload,
                                    const Series& series) {
  std::vector<Traffic> ranks = traffic_of(plan, workload, series);
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const Rank& rank = workload.ranks[index];
    const auto link =
        rank.port ? link_payload_rate(*rank.port, rank.carrier, rank.port->mtu) : std::nullopt;
    ranks[index] = link ? Traffic{ranks[index].sent / link->per_second,
                                  ranks[index].received / link->per_second}
                        : Traffic{};
  }
  return ranks;
}

std::optional<double> share_of_ceiling(const Plan& plan, const WorkloadPlan& workload,
                                       const Series& series) {
  if (!workload.ceiling || series.count() == 0) {
    return std::nullopt;
  }
  double rate = 0;
  for (const Traffic& rank : traffic_of(plan, workload, series)) {
    rate = rank.received + (workload.shuffle() != nullptr ? rate : 0);
  }
  return rate / workload.ceiling->per_second;
}

}  // namespace crosstalk::analysis
