#include "core/algorithms/nccl_tuning.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "core/algorithms/operations.h"
#include "core/algorithms/shape.h"

namespace crosstalk::collectives {
namespace {

// Latencies are in microseconds.
struct ProtocolCosts {
  Protocol protocol{};
  double ring_start = 0;
  double tree_start = 0;
  double network_hop = 0;
  double ring_network_hop = 0;  // Replaces `network_hop` in a ring with several ranks on a host.
  double ring_host_hop = 0;
  double tree_host_hop = 0;
  // The shares of the links' rate that the protocol reaches.
  double ring_share = 0;
  double tree_share = 0;
  // A tree's further share in tenths, by the logarithm of its size in units of 64 bytes.
  std::span<const int> tree_tenths;
};

constexpr std::array kLlTenths{10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9};
constexpr std::array kLl128Tenths{10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6,
                                  6,  6,  6,  6,  6,  8, 9, 9, 9, 9};
constexpr std::array kSimpleTenths{9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5,
                                   5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9};

constexpr std::array kCosts{
    ProtocolCosts{Protocol::ll, 6.6, 6.8, 5, 2.7, 1, 0.6, 0.5, 1 / 3.8, kLlTenths},
    ProtocolCosts{Protocol::ll128, 14, 14, 8.5, 4, 1.9, 1.25, 0.92, 0.9375, kLl128Tenths},
    ProtocolCosts{Protocol::simple, 8.4, 8.4, 14, 14, 3.4, 4, 1, 1, kSimpleTenths}};

class CostModel {
 public:
  explicit CostModel(const TuningInput& input)
      : input_(input),
        hosts_(input.ranks / input.ranks_per_host),
        host_rate_(kUsableShare * input.ranks_per_host * input.link.per_second / 8e6) {}

  double ring_micros(const ProtocolCosts& costs) const {
    const double laps = input_.op == Op::all_reduce ? 2 : 1;
    const double between_hosts = laps * (hosts_ - 1);
    const double hop = input_.ranks_per_host > 1 ? costs.ring_network_hop : costs.network_hop;
    double latency = costs.ring_start + between_hosts * hop +
                     (laps * (input_.ranks - 1) - between_hosts) * costs.ring_host_hop;
    if (costs.protocol == Protocol::simple && input_.op == Op::all_reduce &&
        input_.size / (Bytes{input_.channels} * input_.ranks) >= 64) {
      latency *= 1.4;
    }
    return latency + size() * bus_factor(input_.op, input_.ranks) /
                         limited(costs, costs.ring_share * host_rate_);
  }

  double tree_micros(const ProtocolCosts& costs) const {
    const double depth = std::bit_width(hosts_) - 1;
    const double latency =
        costs.tree_start +
        2 * (depth * costs.network_hop + (input_.ranks_per_host - 1) * costs.tree_host_hop);
    const std::size_t index = std::bit_width(std::max<Bytes>(input_.size / 64, 1)) - 1;
    const double tenths = index < costs.tree_tenths.size() ? costs.tree_tenths[index] : 10;
    // Between two hosts, a tree sends half as much in each direction.
    const double rate =
        limited(costs, costs.tree_share * 0.92 * host_rate_ * (hosts_ == 2 ? 2 : 1));
    return latency + 2 * size() / (rate * (input_.ranks_per_host > 1 ? 1 : 0.85) * tenths / 10);
  }

 private:
  static constexpr double kUsableShare = 0.96;

  double size() const { return static_cast<double>(input_.size); }
  double limited(const ProtocolCosts& costs, double rate) const {
    return costs.protocol == Protocol::ll ? std::min(rate, hosts_ == 2 ? 39e3 : 20.4e3) : rate;
  }

  const TuningInput& input_;
  std::uint32_t hosts_;
  double host_rate_;  // In bytes per microsecond.
};

}  // namespace

NcclChoice nccl_choice(const TuningInput& input) {
  if (is_pairwise(input.op)) {
    const Bytes part = input.op == Op::alltoall ? input.size / input.ranks : input.size;
    const bool uses_ll = part <= 16 * kKiB && input.excluded_protocol != Protocol::ll;
    return {"ring", input.protocol.value_or(uses_ll ? Protocol::ll : Protocol::simple)};
  }
  const CostModel model(input);
  NcclChoice best{"ring", Protocol::simple, std::numeric_limits<double>::infinity()};
  const auto consider = [&](const NcclChoice& choice) {
    if (choice.micros < best.micros && input.excluded_protocol != choice.protocol &&
        input.algorithm.value_or(choice.algorithm) == choice.algorithm &&
        input.protocol.value_or(choice.protocol) == choice.protocol) {
      best = choice;
    }
  };
  for (const ProtocolCosts& costs : kCosts) {
    if (input.op == Op::all_reduce) {
      consider({"tree", costs.protocol, model.tree_micros(costs)});
    }
    consider({"ring", costs.protocol, model.ring_micros(costs)});
  }
  // The model knows no other algorithm, which then runs with the Simple protocol.
  best.algorithm = input.algorithm.value_or(best.algorithm);
  return best;
}

std::uint32_t nccl_channels(std::uint32_t nics, BitRate link) {
  const std::uint32_t per_nic = link > kDefaultTuningRate && 4 * nics <= kMaxChannels ? 4 : 2;
  return std::clamp(per_nic * nics, 4U, kMaxChannels);
}

std::uint32_t nccl_peer_channels(std::uint32_t ranks, std::uint32_t nics, BitRate link) {
  constexpr double kRatePerChannel = 14 * 8e9;
  constexpr std::uint32_t kPeersPerChannel = 8;
  const double needed =
      std::min<double>(std::ceil(link.per_second / kRatePerChannel), kMaxChannels);
  std::uint32_t channels = std::bit_ceil(static_cast<std::uint32_t>(needed));
  const std::uint32_t available = std::max(channels, std::bit_ceil(nccl_channels(nics, link)));
  while (channels > 1 && channels * divide_up(ranks, kPeersPerChannel) > available) {
    channels /= 2;
  }
  return channels;
}

}  // namespace crosstalk::collectives
