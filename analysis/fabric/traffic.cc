#include "analysis/fabric/traffic.h"

#include <algorithm>

#include "core/model/ceiling.h"
#include "core/model/collective_traffic.h"
#include "core/model/shuffle_rails.h"

namespace crosstalk::analysis {

namespace {

constexpr double kToBitsPerSecond = 8e9;  // Converts bytes per nanosecond to bits per second.

// Under skew, the parts of open bursts that avoid the hot receiver arrive first. A phase with few
// bursts can thus deliver more than the shuffle could sustain, so it is compared with the ceiling
// for the mix of receivers that it actually delivered.
BitRate ceiling_for_mix(const WorkloadPlan& workload, const Series& series, BitRate goodput,
                        BitRate sustained) {
  const ShuffleSpec* spec = workload.shuffle();
  if (spec == nullptr || !spec->skew || goodput <= sustained) {
    return sustained;
  }
  double hot_share = 0;
  for (std::size_t rank = 0; rank < series.rank_count(); ++rank) {
    hot_share +=
        is_hot_rank(workload, rank) ? series.goodput(rank).per_second / goodput.per_second : 0;
  }
  return std::max(sustained, skewed_ceiling(workload, hot_share).value_or(sustained));
}

}  // namespace

double exchange_time(const WorkloadPlan& workload, const Round& round) {
  // A broadcast's root waits for nobody, so its data travels while the others still compute.
  // A job's exchanges include waits for other stages' compute.
  if (workload.step() == nullptr || workload.collective()->op == Op::broadcast ||
      workload.job() != nullptr) {
    return round.mean;
  }
  // A rank that reaches an exchange late finds its data waiting, so only the slowest rank's
  // exchange time reflects the network.
  return round.unfinished > 0
             ? std::max(round.slowest_exchange, round.mean - real(workload.step()->compute.count()))
             : round.slowest_exchange;
}

double exchange_time(const WorkloadPlan& workload, const Series& series) {
  Round pooled{series.count(), series.unfinished(), series.mean()};
  for (std::size_t rank = 0; rank < series.rank_count(); ++rank) {
    pooled.slowest_exchange =
        std::max(pooled.slowest_exchange, series.per_sample(&Counters::exchange_ns, rank));
  }
  return exchange_time(workload, pooled);
}

double algorithm_bandwidth(const CollectiveSpec& spec, double nanos) {
  return real(spec.size) / nanos;  // One byte per nanosecond is 1 GB/s.
}

double bus_bandwidth(const WorkloadPlan& collective, double nanos) {
  return algorithm_bandwidth(*collective.collective(), nanos) * bus_factor(collective);
}

double iterations_per_nano(const WorkloadPlan& collective, const Series& series,
                           std::uint32_t rank) {
  const double mean =
      collective.has_ring_per_rail() ? series.per_sample(&Counters::total_ns, rank) : series.mean();
  return mean > 0 ? 1 / mean : 0;
}

std::vector<Traffic> traffic_of(const WorkloadPlan& workload, const Series& series) {
  std::vector<Traffic> ranks(workload.ranks.size());
  if (series.count() == 0) {
    return ranks;
  }
  workload.visit(
      [&](const CollectiveSpec& spec) {
        const std::vector<Traffic> factors = CollectiveTraffic(workload).port_factors();
        for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) {
          const double rate =
              kToBitsPerSecond * real(spec.size) * iterations_per_nano(workload, series, rank);
          ranks[rank] = {rate * factors[rank].sent, rate * factors[rank].received};
        }
      },
      [&](const ShuffleSpec& spec) {
        // If all bursts have the same size, a sender's share of them is its share of the goodput.
        const auto counter = spec.stages.empty() ? &Counters::samples : &Counters::bytes_sent;
        const double per_unit =
            series.total_goodput().per_second / std::max(real(series.total(counter)), 1.0);
        for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
          ranks[rank] = {per_unit * real(series.total(counter, rank)),
                         series.goodput(rank).per_second};
        }
      },
      [](const ProbeSpec&) {});
  return ranks;
}

std::vector<Traffic> link_shares_of(const WorkloadPlan& workload, const Series& series) {
  std::vector<Traffic> ranks = traffic_of(workload, series);
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const Rank& rank = workload.ranks[index];
    const auto link = rank.port ? link_payload_rate(*rank.port, rank.transport_kind, rank.port->mtu)
                                : std::nullopt;
    ranks[index] = link ? Traffic{ranks[index].sent / link->per_second,
                                  ranks[index].received / link->per_second}
                        : Traffic{};
  }
  return ranks;
}

BitRate goodput_of(const WorkloadPlan& shuffle, const Series& series) {
  return shuffle.shuffle() != nullptr ? series.total_goodput() : BitRate{};
}

double time_in_flight(const WorkloadPlan& workload, const Series& series) {
  if (!series.overloaded()) {
    return series.mean();
  }
  // An overloaded sender always has `in_flight` bursts open, so Little's law gives their time.
  const ShuffleSpec& spec = *workload.shuffle();
  const double open_bytes = real(spec.burst) * spec.in_flight * sender_count(workload);
  const double goodput = series.total_goodput().per_second;
  return goodput > 0 ? std::min(series.mean(), kToBitsPerSecond * open_bytes / goodput)
                     : series.mean();
}

std::optional<BitRate> ceiling_for(const WorkloadPlan& workload,
                                   std::optional<std::uint32_t> rail) {
  const auto of_rail = rail ? ceiling_of_rail(workload, *rail) : std::nullopt;
  return of_rail ? of_rail : workload.ceiling;
}

double exchange_share_of_ceiling(const WorkloadPlan& collective, Bytes size, double nanos,
                                 BitRate ceiling) {
  return kToBitsPerSecond * real(size) * bus_factor(collective) / nanos / ceiling.per_second;
}

std::optional<double> share_of_ceiling(const WorkloadPlan& workload, const Series& series,
                                       std::optional<std::uint32_t> rail) {
  const auto ceiling = ceiling_for(workload, rail);
  if (!ceiling || series.rounds().empty()) {
    return std::nullopt;
  }
  using Share = std::optional<double>;
  return workload.visit(
      [&, limit = *ceiling](const CollectiveSpec& spec) -> Share {
        if (series.count() == 0) {
          return std::nullopt;
        }
        return exchange_share_of_ceiling(workload, spec.size, exchange_time(workload, series),
                                         limit);
      },
      [&, limit = *ceiling](const ShuffleSpec&) -> Share {
        const BitRate goodput = series.total_goodput();
        return goodput.per_second / ceiling_for_mix(workload, series, goodput, limit).per_second;
      },
      [](const ProbeSpec&) -> Share { return std::nullopt; });
}

}  // namespace crosstalk::analysis
