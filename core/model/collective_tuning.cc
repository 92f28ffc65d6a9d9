#include "core/model/collective_tuning.h"

#include <algorithm>

#include "core/algorithms/nccl_tuning.h"
#include "core/model/collective_traffic.h"

namespace crosstalk {
namespace {

// Returns nothing if a port's rate is unknown.
std::optional<BitRate> slowest_link_rate(const WorkloadPlan& workload) {
  const auto rate_of = [](const Rank& rank) { return rank.port.value_or(Port{}).link_rate; };
  return rate_of(std::ranges::min(workload.ranks, {}, rate_of));
}

std::uint32_t channels_for_links(const WorkloadPlan& collective) {
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (!spec.channels_follow_rate) {
    return spec.channels;
  }
  const BitRate link = slowest_link_rate(collective).value_or(collectives::kDefaultTuningRate);
  if (is_pairwise(spec.op)) {
    return std::max(spec.channels, collectives::nccl_peer_channels(collective.ring_size(),
                                                                   collective.rails, link));
  }
  if (spec.follows_nccl() || spec.protocol != Protocol::simple) {
    return std::max(spec.channels, collectives::nccl_channels(collective.rotated_nics(), link));
  }
  // A channel of a Simple ring has 4 MiB in flight, so the default two cannot fill a link of more
  // than 400G with a long round trip.
  const bool doubles = link > collectives::kDefaultTuningRate && sends_only_to_next(collective) &&
                       2 * spec.channels <= collectives::kMaxChannels;
  return doubles ? 2 * spec.channels : spec.channels;
}

// The two trees need the same number of channels.
std::uint32_t within_channel_limits(const CollectiveSpec& spec, std::uint32_t channels) {
  const std::uint32_t limited = std::min(std::max(channels, spec.min_channels.value_or(1)),
                                         spec.max_channels.value_or(collectives::kMaxChannels));
  const bool may_use_trees =
      spec.op == Op::all_reduce && (spec.chooses_algorithm || spec.algorithm != "ring");
  return limited != channels && may_use_trees ? limited + limited % 2 : limited;
}

std::uint32_t queue_pairs_for_links(const WorkloadPlan& collective) {
  // A queue pair stays on one member of a bond, and a ring runs at the rate of its worst hop.
  constexpr std::size_t kQueuePairsPerMember = 8;
  constexpr std::size_t kMaxQueuePairs = 32;
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  std::size_t members = 0;
  for (const Rank& rank : collective.ranks) {
    members = std::max(members, rank.port ? rank.port->bond_members.size() : 0);
  }
  const bool raises = spec.verbs.queue_pairs_follow_bonds && members > 1 &&
                      collective.uses_rdma() && spec.balance == Balance::ecmp &&
                      spec.op != Op::alltoall;
  return raises
             ? static_cast<std::uint32_t>(std::min(members * kQueuePairsPerMember, kMaxQueuePairs))
             : spec.verbs.queue_pairs;
}

}  // namespace

void choose_algorithm(WorkloadPlan& collective) {
  auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (!spec.follows_nccl() || spec.job) {
    return;
  }
  const collectives::NcclChoice choice = collectives::nccl_choice(
      {.op = spec.is_fsdp() ? Op::all_gather : spec.op,
       .size = spec.bucket(),
       .ranks = std::max(collective.ring_size(), 2U),
       .ranks_per_host = collective.rotated_nics(),
       .channels = spec.channels,
       .link = spec.link_rate.value_or(collectives::kDefaultTuningRate),
       .algorithm =
           spec.chooses_algorithm ? std::nullopt : std::optional<std::string_view>(spec.algorithm),
       .protocol = spec.chooses_protocol ? std::nullopt : std::optional(spec.protocol),
       .excluded_protocol = spec.excluded_protocol});
  spec.algorithm = std::string(choice.algorithm);
  spec.protocol = choice.protocol;
}

CollectiveSpec fitted_to_links(WorkloadPlan collective) {
  auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (const std::uint32_t channels = within_channel_limits(spec, channels_for_links(collective));
      channels != spec.channels) {
    spec.channels = channels;
    spec.channels_follow_rate = false;
  }
  spec.verbs.queue_pairs = queue_pairs_for_links(collective);
  if (spec.follows_nccl() || spec.job) {
    spec.link_rate = slowest_link_rate(collective);
  }
  choose_algorithm(collective);
  if (spec.job) {
    spec.size = CollectiveTraffic(collective).bytes_per_nic();
  }
  return spec;
}

}  // namespace crosstalk
