#include "core/model/shuffle_size.h"

#include <algorithm>
#include <cmath>

#include "core/model/ceiling.h"

namespace crosstalk {

std::uint32_t max_receivers_per_sender(const WorkloadPlan& workload) {
  const auto receivers =
      std::ranges::count(workload.ranks, true, &Rank::receives) / workload.shuffle_rails();
  const bool all_senders_receive = std::ranges::all_of(
      workload.ranks, [](const Rank& rank) { return !rank.sends || rank.receives; });
  return static_cast<std::uint32_t>(
      std::max<std::int64_t>(receivers - (all_senders_receive ? 1 : 0), 1));
}

Bytes min_burst(const WorkloadPlan& workload, const ShuffleSpec& spec) {
  const auto hot_part = static_cast<Bytes>(std::ceil(spec.skew.value_or(Skew{}).factor));
  return spec.connections * (hot_part + max_receivers_per_sender(workload) - 1);
}

ShuffleSpec sized_for_link(const WorkloadPlan& workload, ShuffleSpec spec, BitRate link) {
  const auto burst_for = [&](Nanos time, BitRate rate) {
    const double bytes = std::min(bytes_in(time, rate), static_cast<double>(kMaxBurstSize));
    return std::max(static_cast<Bytes>(bytes), min_burst(workload, spec));
  };
  if (spec.load && spec.every) {
    spec.burst = burst_for(*spec.every, {*spec.load * link.per_second});
  } else if (spec.load) {
    spec.rate = BitRate{*spec.load * link.per_second};
  }
  if (spec.burst_follows_rate && spec.rate) {
    constexpr Nanos kSteadyBurstDuration = 100ms;
    spec.burst = burst_for(kSteadyBurstDuration, *spec.rate);
  }
  return spec;
}

std::optional<BitRate> sender_link_rate(const WorkloadPlan& shuffle) {
  std::vector<BitRate> rates;
  for (const Rank& rank : shuffle.ranks) {
    if (!rank.sends) {
      continue;
    }
    const auto rate = rank.port ? link_payload_rate(*rank.port, rank.transport_kind, rank.port->mtu)
                                : std::nullopt;
    if (!rate) {
      return std::nullopt;
    }
    rates.push_back(*rate);
  }
  std::ranges::sort(rates);
  return rates.empty() ? std::nullopt : std::optional(rates[rates.size() / 2]);
}

}  // namespace crosstalk
