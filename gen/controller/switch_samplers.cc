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
    all.add(std::move(sampled));
  }
  const std::map<PortId, std::string> peers = analysis::peers_in(all.traces);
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

}  // namespace crosstalk::controller
