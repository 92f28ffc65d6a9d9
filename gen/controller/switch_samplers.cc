#include "gen/controller/switch_samplers.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "analysis/fabric/cabling.h"
#include "gen/counters/switch_source.h"

namespace crosstalk::controller {
namespace {

// A metrics endpoint may report thousands of ports. A port that leads neither to the run's hosts
// nor to another switch, and that counted nothing, cannot explain any result, so it is not stored.
void drop_idle_unrelated_ports(const analysis::Cabling& cabling,
                               const std::map<PortId, std::string>& peers,
                               std::vector<CounterTrace>& traces) {
  if (std::ranges::none_of(cabling.cables(), [](const analysis::Cable& cable) {
        return cable.switch_port.has_value();
      })) {
    return;  // The cabling is unknown, so any port may belong to the run.
  }
  std::set<PortId> idle;
  std::set<std::string> devices;
  for (const auto& [port, peer] : peers) {
    // Each switch keeps a port, so that links to it are still known as links between switches.
    const bool is_first = devices.insert(port.device).second;
    if (!is_first && (peer.empty() || cabling.unrelated_ports().contains(port))) {
      idle.insert(port);
    }
  }
  for (const CounterTrace& trace : traces) {
    if (trace.id.counter_kind != CounterKind::speed_bps &&
        std::ranges::any_of(trace.points,
                            [](const TracePoint& point) { return point.value > 0; })) {
      idle.erase(trace.id.port);
    }
  }
  std::erase_if(traces, [&](const CounterTrace& trace) { return idle.contains(trace.id.port); });
}

// LLDP names only a host, and not its NIC. If the host has several, the port may lead to any.
void forget_ambiguous_neighbors(const Plan& plan, const SwitchPlan& source,
                                std::vector<CounterTrace>& traces) {
  std::set<std::string> ambiguous;
  for (const Host& host : plan.hosts) {
    if (host.nics > 1 && !source.neighbors.empty()) {
      ambiguous.insert(device_key(host.name));
    }
  }
  for (const NamedText& listed : source.peers) {
    ambiguous.erase(device_key(listed.text));
  }
  for (CounterTrace& trace : traces) {
    if (const auto [device, port] = analysis::split_peer(trace.peer);
        port.empty() && ambiguous.contains(device_key(device))) {
      trace.peer.clear();
    }
  }
}

}  // namespace

SwitchSamplers::SwitchSamplers(std::vector<SwitchPlan> switches,
                               std::optional<PauseLimit> pause_limit)
    : switches_(std::move(switches)) {
  for (const SwitchPlan& each : switches_) {
    samplers_.emplace_back(std::vector{counters::switch_source(each)}, each.every, pause_limit,
                           std::nullopt);
  }
}

void SwitchSamplers::start(Time origin) {
  for (counters::Sampler& sampler : samplers_) {
    sampler.start(origin);
  }
}

void SwitchSamplers::check() const {
  for (const counters::Sampler& sampler : samplers_) {
    sampler.check();
  }
}

void SwitchSamplers::end_load() { std::ranges::for_each(samplers_, &counters::Sampler::end_load); }

void SwitchSamplers::read_once_more() {
  std::ranges::for_each(samplers_, &counters::Sampler::end_after_one_read);
}

void SwitchSamplers::abandon() { std::ranges::for_each(samplers_, &counters::Sampler::abandon); }

bool SwitchSamplers::have_ended() const {
  return std::ranges::all_of(samplers_, &counters::Sampler::has_ended);
}

SampledCounters SwitchSamplers::finish(const Plan& plan) {
  read_once_more();
  SampledCounters all;
  for (std::size_t index = 0; index < samplers_.size(); ++index) {
    SampledCounters sampled = samplers_[index].finish();
    if (sampled.traces.empty() && !sampled.warnings.empty()) {
      // An empty trace records that this switch could not be read.
      sampled.traces.push_back({.id = {{true, switches_[index].name}}});
    }
    forget_ambiguous_neighbors(plan, switches_[index], sampled.traces);
    all.add(std::move(sampled));
  }
  for (CounterTrace& trace : all.traces) {
    if (const auto added = added_peers_.find(trace.id.port);
        added != added_peers_.end() && trace.peer.empty()) {
      trace.peer = added->second;
    }
  }
  const std::map<PortId, std::string> peers = analysis::peers_in(all.traces);
  for (const auto& [port, peer] : peers) {
    peers_[port] = peer;
  }
  const analysis::Cabling cabling(plan, peers);
  std::map<PortId, BitRate> link_rates;
  for (const analysis::Cable& cable : cabling.cables()) {
    if (cable.switch_port && cable.rate) {
      link_rates[*cable.switch_port] = *cable.rate;
    }
  }
  for (counters::Sampler& sampler : samplers_) {
    // A paused port that carries none of this run's traffic is no reason to abort it.
    sampler.ignore(cabling.unrelated_ports());
    sampler.set_link_rates(link_rates);
  }
  drop_idle_unrelated_ports(cabling, peers, all.traces);
  return all;
}

std::vector<std::set<counters::FoundCounter>> SwitchSamplers::found_counters() const {
  std::vector<std::set<counters::FoundCounter>> found;
  std::ranges::transform(samplers_, std::back_inserter(found), &counters::Sampler::found_counters);
  return found;
}

std::optional<Nanos> SwitchSamplers::refresh_of_bytes(bool by_priority) const {
  std::array<std::optional<Nanos>, 2> longest;  // For whole ports, and by priority.
  for (const auto& of_switch : found_counters()) {
    for (const counters::FoundCounter& counter : of_switch) {
      if (is_bytes(counter.counter_kind)) {
        std::optional<Nanos>& own = longest.at(counter.by_priority ? 1 : 0);
        own = std::max(own.value_or(0ns), counter.refresh.value_or(0ns));
      }
    }
  }
  // A whole port's bytes are also the sum of its priorities.
  return by_priority || !longest[0] ? longest[1] : longest[0];
}

void SwitchSamplers::add_peers(const std::map<PortId, std::string>& peers) {
  for (const auto& [port, peer] : peers) {
    if (peers_[port].empty()) {
      peers_[port] = added_peers_[port] = peer;
    }
  }
}

bool SwitchSamplers::has_ports_without_peers() const {
  return std::ranges::any_of(peers_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace crosstalk::controller
