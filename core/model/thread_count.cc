#include "core/model/thread_count.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms/iteration.h"
#include "core/model/ceiling.h"
#include "core/model/shuffle_size.h"
#include "core/model/volumes.h"

namespace crosstalk {
namespace {

constexpr BitRate kKernelRatePerCore{70e9};
constexpr BitRate kDpdkRatePerCore{140e9};
constexpr BitRate kDpdkJumboRatePerCore{500e9};
constexpr std::uint32_t kJumboMtu = 9000;
// With this many connections for each thread, one more on some threads makes little difference.
constexpr std::uint64_t kAmpleConnectionsPerThread = 8;

BitRate rate_per_core(const Rank& rank) {
  if (rank.transport_kind != TransportKind::dpdk) {
    return kKernelRatePerCore;
  }
  return rank.port && rank.port->mtu >= kJumboMtu ? kDpdkJumboRatePerCore : kDpdkRatePerCore;
}

std::optional<ShuffleSpec> shuffle_for_threads(const WorkloadPlan& workload, ShuffleSpec spec,
                                               std::uint32_t threads) {
  // A burst of an incast uses the connections to only one receiver.
  const std::uint64_t peers = spec.incast ? 1 : max_receivers_per_sender(workload);
  if (const std::uint64_t total = peers * spec.connections;
      workload.connections_follow_threads && total % threads != 0 &&
      total < kAmpleConnectionsPerThread * threads) {
    spec.connections = round_up(spec.connections, threads);
  }
  const bool has_blocks =
      !spec.bytes_in_flight || *spec.bytes_in_flight / threads >= spec.block.value_or(1);
  if (peers * spec.connections < threads || !has_blocks || spec.burst < min_burst(workload, spec)) {
    return std::nullopt;
  }
  return spec;
}

}  // namespace

std::optional<BitRate> peak_rank_rate(const WorkloadPlan& workload) {
  // A burst is meant to fill the link while it lasts, unless its `rate` limits it.
  std::optional<BitRate> peak = sender_link_rate(workload);
  if (const ShuffleSpec* spec = workload.shuffle(); spec != nullptr && spec->rate) {
    const auto receivers = std::ranges::count(workload.ranks, true, &Rank::receives);
    const double senders_per_receiver =
        sender_count(workload) /
        (spec->incast ? workload.shuffle_rails() : std::max(static_cast<double>(receivers), 1.0));
    const BitRate limit{spec->rate->per_second * std::max(senders_per_receiver, 1.0)};
    peak = std::min(limit, peak.value_or(limit));
  }
  const bool both_ways = std::ranges::any_of(
      workload.ranks, [](const Rank& rank) { return rank.sends && rank.receives; });
  return peak ? std::optional(BitRate{(both_ways ? 2 : 1) * peak->per_second}) : std::nullopt;
}

std::optional<std::uint32_t> threads_needed(const WorkloadPlan& workload) {
  // With RDMA the NIC moves the data, and a thread only posts its messages.
  if (workload.uses_rdma()) {
    return 1;
  }
  const auto peak = peak_rank_rate(workload);
  if (!peak) {
    return std::nullopt;
  }
  const BitRate per_core = rate_per_core(std::ranges::min(workload.ranks, {}, rate_per_core));
  return static_cast<std::uint32_t>(
      std::clamp(std::ceil(peak->per_second / per_core.per_second), 1.0, 1e6));
}

std::optional<WorkloadSpec> spec_for_threads(const WorkloadPlan& workload, std::uint32_t threads) {
  using Spec = std::optional<WorkloadSpec>;
  if (threads > kMaxThreadsPerRank) {
    return std::nullopt;
  }
  return workload.visit(
      [&](const CollectiveSpec& spec) {
        const std::uint32_t channels = collectives::channel_count(workload);
        return threads <= channels ? Spec{spec} : Spec{};
      },
      [&](const ShuffleSpec& spec) {
        const auto fitted = shuffle_for_threads(workload, spec, threads);
        return fitted ? Spec{*fitted} : Spec{};
      },
      [&](const ProbeSpec& spec) { return threads == 1 ? Spec{spec} : Spec{}; });
}

std::string_view describe(ThreadsReason reason) {
  switch (reason) {
    case ThreadsReason::given:
      return "as given";
    case ThreadsReason::not_chosen:
      return "until the ports are known";
    case ThreadsReason::link_rate:
      return "enough for its rate";
    case ThreadsReason::unknown_link_rate:
      return "because a port does not report its speed";
    case ThreadsReason::free_cores:
      return "as many as the free cores allow";
    case ThreadsReason::indivisible:
      return "as many as its channels, connections or blocks can use";
    case ThreadsReason::shared_port:
      return "the same as the other shuffles on DPDK";
    case ThreadsReason::trial:
      return "because fewer were saturated in a trial";
    case ThreadsReason::refused:
      return "because an agent refused more";
  }
  return {};
}

}  // namespace crosstalk
