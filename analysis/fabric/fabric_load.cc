#include "analysis/fabric/fabric_load.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/fabric/traffic.h"
#include "analysis/fabric/uplinks.h"
#include "core/model/ceiling.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// What the switches counted in one phase.
class SwitchCounters {
 public:
  SwitchCounters(const Plan& plan, const PhaseRecord& record)
      : cabling_(plan, peers_in(record.traces)) {
    std::vector<CounterTrace> traces;
    std::ranges::copy_if(record.traces, std::back_inserter(traces), [](const CounterTrace& trace) {
      return trace.id.port.on_switch &&
             (is_bytes(trace.id.counter_kind) || trace.id.counter_kind == CounterKind::speed_bps);
    });
    counter_totals_.add(traces, 0ns, plan.timing.phase);
  }

  const Cabling& cabling() const { return cabling_; }

  // Returns no links unless every NIC's link was counted.
  std::vector<LinkLoad> links(const Topology& topology) const {
    std::vector<LinkLoad> found;
    std::set<std::string> leaves;
    for (const Cable& cable : cabling_.cables()) {
      const auto& port = cable.switch_port;
      if (!port || !counter_totals_.at(*port, CounterKind::bytes_sent)) {
        return {};
      }
      leaves.insert(device_key(port->device));
      found.push_back({cable.name, device_key(port->device), true,
                       bits(*port, CounterKind::bytes_received),
                       bits(*port, CounterKind::bytes_sent), speed_of(*port, cable.rate)});
    }
    for (const PortId& port : cabling_.uplinks()) {
      const std::string near = device_key(port.device);
      const std::string far = cabling_.far_end_of(port);
      const MaybeDelta speed = counter_totals_.at(port, CounterKind::speed_bps);
      if (leaves.contains(near) && (!leaves.contains(far) || near < far) &&
          counter_totals_.at(port, CounterKind::bytes_sent) && (!speed || speed->rate > 0)) {
        found.push_back({near, far, false, bits(port, CounterKind::bytes_sent),
                         bits(port, CounterKind::bytes_received),
                         speed_of(port, topology.uplink_rate)});
      }
    }
    return found;
  }

  // Returns the bytes that a leaf sent to each neighbouring switch, or nothing if a count is
  // missing or incomplete.
  std::vector<double> bytes_up_from(const std::string& leaf) const {
    std::map<std::string, double> by_spine;
    for (const PortId& port : cabling_.uplinks()) {
      if (port.device == leaf) {
        const MaybeDelta sent = counter_totals_.at(port, CounterKind::bytes_sent);
        if (!sent || sent->lower_bound) {
          return {};
        }
        by_spine[cabling_.far_end_of(port)] += sent->total;
      }
    }
    std::vector<double> totals;
    std::ranges::transform(by_spine, std::back_inserter(totals),
                           [](const auto& each) { return each.second; });
    return totals;
  }

 private:
  double bits(const PortId& port, CounterKind counter_kind) const {
    return 8 * rate_of(counter_totals_.at(port, counter_kind));
  }

  std::optional<BitRate> speed_of(const PortId& port, std::optional<BitRate> otherwise) const {
    const double speed = rate_of(counter_totals_.at(port, CounterKind::speed_bps));
    return speed > 0 ? BitRate{speed} : otherwise;
  }

  Cabling cabling_;
  CounterTotals counter_totals_;
};

void add_nic_links(const Plan& plan, std::uint32_t index, const Series& series,
                   const Cabling& cabling, std::map<std::string, LinkLoad>& links) {
  const WorkloadPlan& workload = plan.workloads[index];
  const std::vector<Traffic> traffic = traffic_of(workload, series);
  for (std::size_t number = 0; const Rank& rank : workload.ranks) {
    const std::string& name = cabling.cable_of(index, number).name;
    const Traffic& own = traffic[number++];
    if (rank.leaf && rank.port) {
      const LinkLoad idle{
          .lower = name,
          .upper = plan.topology.leaves.at(*rank.leaf).name,
          .of_nic = true,
          .capacity = link_payload_rate(*rank.port, rank.transport_kind, rank.port->mtu)};
      LinkLoad& link = links.try_emplace(name, idle).first->second;
      link.up += own.sent;
      link.down += own.received;
    }
  }
}

void add_spine_links(const Plan& plan, std::uint32_t index, const Series& series,
                     std::vector<RoceFlow> flows, std::map<SpineLink, LinkLoad>& links) {
  const WorkloadPlan& workload = plan.workloads[index];
  const Topology& topology = plan.topology;
  std::erase_if(flows, [&](const RoceFlow& flow) { return flow.workload != index; });
  if (flows.empty() || series.count() == 0) {
    return;
  }
  for (RoceFlow& flow : flows) {
    flow.bytes *= 1e9 * iterations_per_nano(workload, series, flow.from);
  }
  const auto carried = uplink_use(plan, index, flows).links;
  for (std::uint32_t leaf = 0; leaf < topology.leaves.size() && !carried.empty(); ++leaf) {
    for (const std::uint32_t spine : topology.leaves[leaf].spines) {
      links.try_emplace({leaf, spine});
    }
  }
  for (const auto& [link, crossing] : carried) {
    LinkLoad& load = links[{link.leaf, link.spine}];
    (link.down ? load.down : load.up) += 8 * crossing.bytes;
  }
  for (auto& [link, load] : links) {
    load.lower = link.from(topology);
    load.upper = link.to(topology);
    load.capacity = payload_rate_at(workload, topology.uplink_rate);
  }
}

std::string shares_text(const std::vector<double>& shares) {
  std::vector<std::string> texts;
  std::ranges::transform(shares, std::back_inserter(texts), format_share);
  return list_briefly(texts);
}

// The names that the switches use for the spines are unknown, so both lists of shares are sorted
// before they are compared.
std::optional<Steering> compare_shares(const std::string& leaf, std::vector<double> traced,
                                       std::vector<double> counted) {
  // Headers and acknowledgements add a little to the payload. Anything more is other traffic.
  constexpr Interval kCountedOverPayload{0.9, 1.3};
  constexpr double kToleranceOfLargestShare = 0.15;
  const double ratio =
      std::reduce(counted.begin(), counted.end()) / std::reduce(traced.begin(), traced.end());
  if (std::isnan(ratio) || ratio < kCountedOverPayload.low || ratio > kCountedOverPayload.high) {
    return std::nullopt;
  }
  const std::size_t uplinks = std::max(traced.size(), counted.size());
  for (std::vector<double>* bytes : {&traced, &counted}) {
    const double total = std::reduce(bytes->begin(), bytes->end());
    std::ranges::transform(*bytes, bytes->begin(), [&](double each) { return each / total; });
    std::ranges::sort(*bytes, std::greater{});
    bytes->resize(uplinks);
  }
  if (std::ranges::equal(traced, counted, [&](double one, double other) {
        return std::abs(one - other) <= kToleranceOfLargestShare * traced.front();
      })) {
    return Steering{};
  }
  return Steering{false, leaf,
                  fmt::format("the uplinks of {} carried {} of its bytes, where the probes said {}",
                              leaf, shares_text(counted), shares_text(traced))};
}

}  // namespace

FabricLoad fabric_load(const Plan& plan, const PhaseRecord& record,
                       std::span<const Series> measured) {
  const SwitchCounters switches(plan, record);
  FabricLoad load{phase_name(plan, record.phase), record.phase.round, true,
                  switches.links(plan.topology)};
  if (!load.links.empty()) {
    return load;
  }
  load.counted = false;
  std::map<std::string, LinkLoad> nic_links;
  std::map<SpineLink, LinkLoad> spine_links;
  for (std::size_t place = 0; const std::uint32_t workload : record.phase.workloads) {
    add_nic_links(plan, workload, measured[place], switches.cabling(), nic_links);
    add_spine_links(plan, workload, measured[place++], record.flows, spine_links);
  }
  const auto load_of = [](const auto& entry) { return entry.second; };
  std::ranges::transform(nic_links, std::back_inserter(load.links), load_of);
  std::ranges::transform(spine_links, std::back_inserter(load.links), load_of);
  return load;
}

std::optional<Steering> check_steering(const Plan& plan, const PhaseRecord& record) {
  const std::uint32_t index = record.phase.workloads.at(0);
  std::vector<RoceFlow> flows = record.flows;
  for (RoceFlow& flow : flows) {
    flow.bytes *= real(record.results.at(flow.from).counters.started);
  }
  std::map<std::uint32_t, std::vector<double>> traced;
  for (const auto& [link, crossing] : uplink_use(plan, index, flows).links) {
    if (!link.down) {
      traced[link.leaf].push_back(crossing.bytes);
    }
  }
  if (traced.empty()) {
    return std::nullopt;
  }
  const SwitchCounters switches(plan, record);
  const std::vector<Rank>& ranks = plan.workloads[index].ranks;
  std::optional<Steering> steering;
  for (const auto& [leaf, bytes] : traced) {
    const std::size_t rank = std::ranges::find(ranks, leaf, &Rank::leaf) - ranks.begin();
    const auto& port = switches.cabling().cable_of(index, rank).switch_port;
    const auto own = port
                         ? compare_shares(port->device, bytes, switches.bytes_up_from(port->device))
                         : std::nullopt;
    steering = own && steering.value_or(Steering{}).held ? own : steering;
  }
  return steering;
}

}  // namespace crosstalk::analysis
