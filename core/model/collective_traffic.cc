#include "core/model/collective_traffic.h"

#include <cmath>

#include "core/model/step_timetable.h"

namespace crosstalk {
namespace {

using collectives::Exchange;

// The share of the exchange's data that belongs to each channel that it uses.
std::vector<double> channel_shares(const Exchange& exchange) {
  const collectives::Shape& shape = exchange.shape;
  const std::vector<collectives::Channel> channels = collectives::channels_of(shape, {});
  std::vector<double> shares;
  for (const collectives::Channel& channel : channels) {
    const Bytes bytes =
        has_part_per_rank(shape.op) ? channel.part.size * shape.ranks : channel.whole.size;
    shares.push_back(is_pairwise(shape.op) || shape.size == 0
                         ? 1 / static_cast<double>(channels.size())
                         : static_cast<double>(bytes) / static_cast<double>(shape.size));
  }
  return shares;
}

// Without a size, every group is taken to have an equal share.
std::vector<double> shares_of_groups(const Exchange& exchange) {
  const std::uint32_t groups = exchange.channel_groups();
  std::vector<double> shares(groups, exchange.shape.size == 0 ? 1.0 / groups : 0);
  if (exchange.shape.size > 0) {
    for (std::size_t channel = 0; const double share : channel_shares(exchange)) {
      shares[channel++ % groups] += share;
    }
  }
  return shares;
}

}  // namespace

CollectiveTraffic::CollectiveTraffic(const WorkloadPlan& collective)
    : workload_(collective),
      spec_(std::get<CollectiveSpec>(collective.spec)),
      iteration_(collectives::iteration_of(collective)) {
  for (std::uint32_t rank = 0; rank < collective.rank_count(); ++rank) {
    ranks_by_host_[collective.ranks[rank].host].push_back(rank);
  }
  std::ranges::transform(iteration_.exchanges, std::back_inserter(group_shares_), shares_of_groups);
}

// The receivers are numbered as in the whole workload, and the factors include the flags.
std::vector<collectives::Transfer> CollectiveTraffic::transfers_from(std::size_t exchange,
                                                                     std::uint32_t rank) const {
  const Exchange& own = iteration_.exchanges[exchange];
  auto transfers = own.algorithm->transfers(own.shape, own.groups.position_of(rank));
  for (collectives::Transfer& transfer : transfers) {
    transfer.to = own.groups.member(rank, transfer.to);
    transfer.factor *= collectives::wire_factor(own.shape.protocol);
  }
  return transfers;
}

// A collective without a size counts as one byte, so that it still has factors.
double CollectiveTraffic::bytes_in_calls(std::size_t exchange, std::uint32_t rank) const {
  const Bytes size = spec_.size == 0 && !spec_.job ? 1 : iteration_.exchanges[exchange].shape.size;
  return static_cast<double>(size) * iteration_.program_of(rank).calls_of(exchange);
}

std::map<StreamKey, double> CollectiveTraffic::links_from(std::uint32_t rank) const {
  std::map<StreamKey, double> links;
  for (std::size_t index = 0; index < iteration_.exchanges.size(); ++index) {
    const Exchange& exchange = iteration_.exchanges[index];
    const double bytes = bytes_in_calls(index, rank);
    const std::vector<double> shares = channel_shares(exchange);
    for (const auto& [to, factor, group] : transfers_from(index, rank)) {
      for (std::uint32_t channel = group; bytes > 0 && channel < shares.size();
           channel += exchange.channel_groups()) {
        links[{to, exchange.first_channel + channel}] += bytes * factor * shares[channel];
      }
    }
  }
  return links;
}

std::optional<std::uint32_t> CollectiveTraffic::egress_rank(std::uint32_t from,
                                                            std::uint32_t to) const {
  const Rank& sender = workload_.ranks[from];
  const Rank& receiver = workload_.ranks[to];
  if (sender.host == receiver.host) {
    return ranks_by_host_.size() > 1 ? std::nullopt : std::optional(from);
  }
  if ((spec_.cross_rail == CrossRail::host || spec_.rotates) && sender.rail != receiver.rail) {
    for (const std::uint32_t neighbour : ranks_by_host_.at(sender.host)) {
      if (workload_.ranks[neighbour].rail == receiver.rail) {
        return neighbour;
      }
    }
  }
  return from;
}

// Adds the traffic of one exchange, in which a rank's sends count `weight_of(rank)` times. Returns
// what all ranks send, including that within hosts.
double CollectiveTraffic::add_traffic(std::size_t exchange, const RankWeight& weight_of,
                                      std::vector<Traffic>& ports) const {
  const collectives::Shape& shape = iteration_.exchanges[exchange].shape;
  // Visiting every pair of ranks would take quadratic time.
  const bool has_closed_form = shape.op == Op::alltoall && shape.skew == 1 &&
                               shape.matrix.empty() && ranks_by_host_.size() == ports.size();
  double total = 0;
  for (std::uint32_t rank = 0; rank < ports.size(); ++rank) {
    const double weight = weight_of(rank);
    if (has_closed_form) {
      const double carried =
          weight * bus_factor(shape.op, shape.ranks) * collectives::wire_factor(shape.protocol);
      ports[rank] += {carried, carried};
      total += carried;
      continue;
    }
    for (const auto& [to, factor, group] : transfers_from(exchange, rank)) {
      const double carried = weight * factor * group_shares_[exchange].at(group);
      total += carried;
      if (const auto egress = egress_rank(rank, to)) {
        ports[*egress].sent += carried;
        ports[to].received += carried;
      }
    }
  }
  return total;
}

CollectiveTraffic::Totals CollectiveTraffic::totals() const {
  Totals bytes{std::vector<Traffic>(workload_.ranks.size())};
  for (std::size_t exchange = 0; exchange < iteration_.exchanges.size(); ++exchange) {
    bytes.sent += add_traffic(
        exchange, [&](std::uint32_t rank) { return bytes_in_calls(exchange, rank); }, bytes.ports);
  }
  return bytes;
}

std::vector<Traffic> CollectiveTraffic::port_factors() const {
  std::vector<Traffic> factors = totals().ports;
  const auto size = static_cast<double>(std::max<Bytes>(spec_.size, 1));
  for (Traffic& factor : factors) {
    factor = {factor.sent / size, factor.received / size};
  }
  return factors;
}

Bytes CollectiveTraffic::bytes_per_nic() const {
  return std::llround(std::ranges::max(totals().ports, {}, &Traffic::sent).sent);
}

double CollectiveTraffic::network_share() const {
  const Totals bytes = totals();
  Traffic on_network;
  for (const Traffic& port : bytes.ports) {
    on_network += port;
  }
  return bytes.sent > 0 ? on_network.sent / bytes.sent : 1;
}

Nanos CollectiveTraffic::ideal_time(BitRate ceiling) const {
  const auto busiest = [](const std::vector<Traffic>& ports) {
    return std::ranges::max(ports, {}, &Traffic::maximum).maximum();
  };
  const double seconds_per_byte =
      seconds_for(spec_.size, ceiling) * bus_factor(workload_) / busiest(totals().ports);
  std::vector<Nanos> times;
  for (const Exchange& exchange : iteration_.exchanges) {
    std::vector<Traffic> ports(workload_.ranks.size());
    add_traffic(
        times.size(), [&](std::uint32_t) { return static_cast<double>(exchange.shape.size); },
        ports);
    times.push_back(from_seconds(seconds_per_byte * busiest(ports)));
  }
  return step_time(iteration_, times);
}

double network_share(const WorkloadPlan& workload) {
  return workload.collective() != nullptr && workload.rails > 1
             ? CollectiveTraffic(workload).network_share()
             : 1;
}

}  // namespace crosstalk
