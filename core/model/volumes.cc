#include "core/model/volumes.h"

#include "core/algorithms/algorithms.h"

namespace crosstalk {

Bytes size_unit(const CollectiveSpec& spec, std::uint32_t ranks) {
  constexpr Bytes kPartAlignment = 16;
  return has_part_per_rank(spec.op) || spec.is_fsdp() ? kPartAlignment * ranks
                                                      : element_bytes(spec.datatype);
}

double bus_factor(const WorkloadPlan& collective) {
  return bus_factor(std::get<CollectiveSpec>(collective.spec), collective.ring_size());
}

bool sends_only_to_next(const WorkloadPlan& workload) {
  return workload.visit(
      [](const CollectiveSpec& spec) {
        return collectives::algorithm_of(spec).is_ring && spec.op != Op::alltoall;
      },
      [](const ShuffleSpec&) { return false; }, [](const ProbeSpec&) { return true; });
}

// The peers of all-to-all and sendrecv are part of the operation, and so cannot vary by channel.
bool can_rotate(const CollectiveSpec& spec) {
  return collectives::algorithm_of(spec).is_ring && spec.op != Op::alltoall &&
         spec.op != Op::sendrecv && spec.placement == Placement::listed;
}

BitRate demanded_rate(const ShuffleSpec& spec, Nanos every) {
  if (const auto& profile = spec.peak_profile) {
    const double at_peak = to_seconds(profile->peak_duration) / to_seconds(every);
    return {profile->peak.per_second * at_peak + profile->steady.per_second * (1 - at_peak)};
  }
  return rate_for(spec.burst, every);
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
