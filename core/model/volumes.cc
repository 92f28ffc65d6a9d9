#include "core/model/volumes.h"

#include "core/algorithms/algorithms.h"
#include "core/model/stages.h"

namespace crosstalk {

Bytes size_unit(const CollectiveSpec& spec, std::uint32_t ranks) {
  return size_unit(spec.is_fsdp() ? Op::all_gather : spec.op, spec.datatype, ranks);
}

double bus_factor(const WorkloadPlan& collective) {
  return bus_factor(std::get<CollectiveSpec>(collective.spec), collective.ring_size());
}

bool sends_only_to_next(const WorkloadPlan& workload) {
  return workload.visit(
      [](const CollectiveSpec& spec) {
        return collectives::algorithm_of(spec).is_ring && spec.op != Op::alltoall && !spec.job;
      },
      [](const ShuffleSpec&) { return false; }, [](const ProbeSpec&) { return true; });
}

// The peers of all-to-all and sendrecv are part of the operation, and so cannot vary by channel.
bool can_rotate(const CollectiveSpec& spec) {
  return !is_pairwise(spec.op) && spec.placement == Placement::listed && !spec.job;
}

BitRate demanded_rate(const ShuffleSpec& spec, Nanos every) {
  if (const auto& profile = spec.peak_profile) {
    const double at_peak = to_seconds(profile->peak_duration) / to_seconds(every);
    return {profile->peak.per_second * at_peak + profile->steady.per_second * (1 - at_peak)};
  }
  return rate_for(spec.burst * bursts_per_period(spec), every);
}

std::optional<BitRate> offered_rate(const ShuffleSpec& spec) {
  if (!spec.every) {
    return spec.rate;
  }
  const BitRate rate = demanded_rate(spec, *spec.every);
  return spec.rate && !spec.staging ? std::min(rate, *spec.rate) : rate;
}

std::uint32_t sender_count(const WorkloadPlan& workload) {
  return static_cast<std::uint32_t>(std::ranges::count(workload.ranks, true, &Rank::sends));
}

}  // namespace crosstalk
