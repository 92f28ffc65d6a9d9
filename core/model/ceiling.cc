#include "core/model/ceiling.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <span>

#include "core/model/collective_traffic.h"
#include "core/model/pcie.h"
#include "core/model/shuffle_rails.h"
#include "core/model/shuffle_size.h"

namespace crosstalk {
namespace {

// The overhead of each packet, in bytes.
constexpr double kEthernet = 38;  // Preamble, header, FCS and the gap between frames.
constexpr double kVlanTag = 4;
constexpr double kIpv4 = 20;
constexpr double kIpv6 = 40;
constexpr double kTcpWithTimestamps = 32;
constexpr double kRoce = 24;        // UDP, BTH and ICRC.
constexpr double kInfiniBand = 26;  // LRH, BTH, ICRC and VCRC.

double payload_fraction(const Port& port, TransportKind transport_kind, double mtu) {
  const double ip = port.ipv6 ? kIpv6 : kIpv4;
  const double framing = port.infiniband ? kInfiniBand : kEthernet + (port.vlan ? kVlanTag : 0);
  if (transport_kind != TransportKind::rdma) {
    return (mtu - ip - kTcpWithTimestamps) / (mtu + framing);
  }
  return mtu / (mtu + framing + (port.infiniband ? 0 : ip + kRoce));
}

// A connection uses the smaller MTU of its two ends, so no connection exceeds the
// second-largest MTU among the ranks.
std::uint32_t largest_usable_mtu(const WorkloadPlan& workload) {
  std::uint32_t largest = 0;
  std::uint32_t second_largest = 0;
  for (const Rank& rank : workload.ranks) {
    const std::uint32_t mtu = rank.port ? rank.port->mtu : 0;
    second_largest = std::max(second_largest, std::min(largest, mtu));
    largest = std::max(largest, mtu);
  }
  return second_largest;
}

// A link that several ranks of one host may share.
struct SharedLink {
  double payload_rate = 0;
  std::vector<std::size_t> ranks;
};

// Besides PCIe links, this includes a cable that several PCI functions share, as with Socket
// Direct.
std::vector<SharedLink> shared_links_of(const WorkloadPlan& workload, std::uint32_t mtu) {
  std::map<std::pair<std::uint32_t, std::string>, SharedLink> by_name;
  for (std::size_t index = 0; index < workload.ranks.size(); ++index) {
    const Rank& rank = workload.ranks[index];
    if (!rank.port || rank.port->pci_address.empty()) {
      continue;
    }
    const auto add = [&](const std::string& name, double rate) {
      SharedLink& link = by_name[{rank.host, name}];
      link.payload_rate = rate;
      link.ranks.push_back(index);
    };
    for (const PcieLink& link : pcie_links_of(*rank.port)) {
      add(link.slot, kMaxPciePayloadShare * link.rate.per_second);
    }
    if (const auto rate =
            link_payload_rate(*rank.port, rank.transport_kind, std::min(rank.port->mtu, mtu));
        rate && !rank.port->cable.empty()) {
      add(rank.port->cable, rate->per_second);
    }
  }
  std::vector<SharedLink> links;
  for (auto& [name, link] : by_name) {
    if (link.ranks.size() > 1) {
      links.push_back(std::move(link));
    }
  }
  return links;
}

// Divides each shared link among its ranks, in proportion to the traffic that each would send or
// receive.
void share_links(const WorkloadPlan& workload, std::uint32_t mtu, std::vector<double>& rates) {
  const std::vector<SharedLink> links = shared_links_of(workload, mtu);
  if (links.empty()) {
    return;
  }
  std::vector<Traffic> demands;
  if (workload.collective() != nullptr) {
    demands = CollectiveTraffic(workload).port_factors();
  } else {
    for (const Rank& rank : workload.ranks) {
      const double rate = rates[demands.size()];
      demands.push_back({rank.sends ? rate : 0, rank.receives ? rate : 0});
    }
  }
  for (const SharedLink& link : links) {
    Traffic total;
    for (const std::size_t rank : link.ranks) {
      total += demands[rank];
    }
    for (const std::size_t rank : link.ranks) {
      const Traffic& own = demands[rank];
      const double competing =
          std::max(own.sent > 0 ? total.sent : 0, own.received > 0 ? total.received : 0);
      if (competing > 0) {
        rates[rank] = std::min(rates[rank], link.payload_rate * own.maximum() / competing);
      }
    }
  }
}

// Each rank's payload rate, in bits per second. Returns nothing if any link rate is
// unknown.
std::optional<std::vector<double>> port_rates_of(const WorkloadPlan& workload) {
  const std::uint32_t usable_mtu = largest_usable_mtu(workload);
  std::vector<double> rates;
  for (const Rank& rank : workload.ranks) {
    const auto rate = rank.port ? payload_rate(*rank.port, rank.transport_kind,
                                               std::min(rank.port->mtu, usable_mtu))
                                : std::nullopt;
    if (!rate) {
      return std::nullopt;
    }
    rates.push_back(rate->per_second);
  }
  share_links(workload, usable_mtu, rates);
  return rates;
}

// The bus bandwidth at which the first port becomes full.
double collective_ceiling(const WorkloadPlan& collective, std::span<const double> rates) {
  double slowest = std::numeric_limits<double>::infinity();
  for (std::size_t rank = 0; const Traffic& factor : CollectiveTraffic(collective).port_factors()) {
    if (factor.maximum() > 0) {
      slowest = std::min(slowest, rates[rank] * bus_factor(collective) / factor.maximum());
    }
    ++rank;
  }
  return slowest;
}

// The total rate of a shuffle's senders or of its receivers, whichever is lower.
double all_ports_ceiling(const WorkloadPlan& shuffle, std::span<const double> rates) {
  Traffic sum;
  for (std::size_t index = 0; const Rank& rank : shuffle.ranks) {
    sum += {rank.sends ? rates[index] : 0, rank.receives ? rates[index] : 0};
    ++index;
  }
  return std::min(sum.sent, sum.received);
}

// The share of each sender's bursts that goes to the hot rank. The hot rank itself is left out.
std::vector<double> hot_shares_of(const WorkloadPlan& shuffle, const Skew& skew) {
  const auto receivers = std::ranges::count(shuffle.ranks, true, &Rank::receives);
  std::vector<double> shares;
  for (std::uint32_t index = 0; const Rank& rank : shuffle.ranks) {
    if (index++ != skew.hot_rank && rank.sends) {
      const auto cold_receivers = static_cast<double>(receivers - (rank.receives ? 2 : 1));
      shares.push_back(skew.factor / (skew.factor + cold_receivers));
    }
  }
  return shares;
}

// Under skew the hot receiver's port limits every sender but the hot rank, which sends nothing to
// itself and may fill its own link.
double one_rail_ceiling(const WorkloadPlan& shuffle, std::span<const double> rates) {
  const double all_ports = all_ports_ceiling(shuffle, rates);
  const std::optional<Skew>& skew = shuffle.shuffle()->skew;
  if (!skew) {
    return all_ports;
  }
  const std::vector<double> shares = hot_shares_of(shuffle, *skew);
  if (shares.empty()) {
    return all_ports;
  }
  const double hot_port = rates[skew->hot_rank];
  const double sent_by_hot_rank = shuffle.ranks[skew->hot_rank].sends ? hot_port : 0;
  return std::min(all_ports, sent_by_hot_rank + hot_port / std::ranges::min(shares));
}

double shuffle_ceiling(const WorkloadPlan& shuffle, std::span<const double> rates) {
  const std::size_t size = ranks_per_rail(shuffle);
  double total = 0;
  for (std::uint32_t rail = 0; rail < shuffle.rails; ++rail) {
    total += one_rail_ceiling(shuffle_on_rail(shuffle, rail), rates.subspan(rail * size, size));
  }
  return total;
}

}  // namespace

std::optional<BitRate> link_payload_rate(const Port& port, TransportKind transport_kind,
                                         std::uint32_t mtu) {
  if (!port.link_rate) {
    return std::nullopt;
  }
  return BitRate{port.link_rate->per_second * payload_fraction(port, transport_kind, mtu)};
}

std::optional<BitRate> payload_rate(const Port& port, TransportKind transport_kind,
                                    std::uint32_t mtu) {
  std::optional<BitRate> rate = link_payload_rate(port, transport_kind, mtu);
  for (const PcieLink& link : pcie_links_of(port)) {
    rate = std::min(rate, std::optional(BitRate{kMaxPciePayloadShare * link.rate.per_second}));
  }
  return rate;
}

std::optional<BitRate> payload_rate_at(const WorkloadPlan& workload, std::optional<BitRate> speed) {
  const Rank& rank = workload.ranks.at(0);
  Port port = rank.port.value_or(Port{});
  port.link_rate = speed;
  return link_payload_rate(port, rank.transport_kind, largest_usable_mtu(workload));
}

std::optional<BitRate> ceiling_of(const WorkloadPlan& workload) {
  const auto rates = port_rates_of(workload);
  if (!rates) {
    return std::nullopt;
  }
  using Ceiling = std::optional<BitRate>;
  const std::span<const double> port_rates = *rates;
  return workload.visit(
      [&](const CollectiveSpec&) -> Ceiling {
        return BitRate{collective_ceiling(workload, port_rates)};
      },
      [&](const ShuffleSpec&) -> Ceiling { return BitRate{shuffle_ceiling(workload, port_rates)}; },
      [](const ProbeSpec&) -> Ceiling { return std::nullopt; });
}

std::optional<BitRate> ceiling_of_rail(const WorkloadPlan& collective, std::uint32_t rail) {
  const auto rates = port_rates_of(collective);
  WorkloadPlan ring{.spec = collective.spec};
  std::vector<double> ring_rates;
  for (std::size_t index = 0; rates && index < collective.ranks.size(); ++index) {
    if (collective.ranks[index].rail == rail) {
      ring.ranks.push_back(collective.ranks[index]);
      ring_rates.push_back((*rates)[index]);
    }
  }
  return ring.ranks.empty() ? std::nullopt
                            : std::optional(BitRate{collective_ceiling(ring, ring_rates)});
}

std::optional<BitRate> skewed_ceiling(const WorkloadPlan& shuffle, double hot_share) {
  const auto rates = port_rates_of(shuffle);
  const std::optional<Skew>& skew = shuffle.shuffle()->skew;
  if (!rates || !skew) {
    return std::nullopt;
  }
  const double all_ports = all_ports_ceiling(shuffle, *rates);
  double hot_ports = 0;
  for (std::size_t rank = 0; rank < rates->size(); ++rank) {
    hot_ports += is_hot_rank(shuffle, rank) ? (*rates)[rank] : 0;
  }
  return BitRate{hot_share > 0 ? std::min(all_ports, hot_ports / hot_share) : all_ports};
}

double planned_hot_share(const WorkloadPlan& shuffle) {
  const std::optional<Skew>& skew = shuffle.shuffle()->skew;
  const WorkloadPlan rail = shuffle_on_rail(shuffle, 0);
  const std::vector<double> shares = skew ? hot_shares_of(rail, *skew) : std::vector<double>{};
  return std::reduce(shares.begin(), shares.end()) / sender_count(rail);
}

bool ceiling_is_attainable(const WorkloadPlan& workload) {
  return workload.visit(
      [](const CollectiveSpec& spec) {
        return !spec.job && (!spec.step || spec.op != Op::broadcast);
      },
      [&](const ShuffleSpec& spec) {
        return spec.stages.empty() && (!spec.incast || sender_count(workload) == workload.rails ||
                                       max_receivers_per_sender(workload) < 2);
      },
      [](const ProbeSpec&) { return true; });
}

}  // namespace crosstalk
