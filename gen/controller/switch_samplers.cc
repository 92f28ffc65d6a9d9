#include "gen/controller/switches.h"

#include "analysis/fabric/cabling.h"
#include "gen/counters/switch_source.h"

namespace crosstalk::controller {
namespace {

// An endpoint may serve thousands of ports. One that does not lead to the run's hosts or to another
// switch, and that counted nothing, cannot explain anything, and is not stored.
void drop_idle_foreign_ports(const analysis::Cabling& cabling,
                             const std::map<PortId, std::string>& peers,
                             std::vector<CounterTrace>& traces) {
  if (std::ranges::none_of(cabling.cables(), [](const analysis::Cable& cable) {
        return cable.switch_port.has_value();
      })) {
    return;  // Any port may be the run's.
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

Switches::Switches(const Plan& plan) : plan_(plan) {
  for (const SwitchPlan& each : plan.switches) {
    samplers_.emplace_back(std::vector{counters::switch_source(each)}, each.every,
                           plan.monitoring.abort_paused, std::nullopt);
  }
}

void Switches::start(Time origin) {
  for (counters::Sampler& sampler : samplers_) {
    sampler.start(origin);
  }
}

void Switches::check() const {
  for (const counters::Sampler& sampler : samplers_) {
    sampler.check();
  }
}

void Switches::end_load() { std::ranges::for_each(samplers_, &counters::Sampler::end_load); }

void Switches::wind_up() { std::ranges::for_each(samplers_, &counters::Sampler::wind_up); }

void Switches::abandon() { std::ranges::for_each(samplers_, &counters::Sampler::abandon); }

bool Switches::have_ended() const {
  return std::ranges::all_of(samplers_, &counters::Sampler::has_ended);
}

Sampled Switches::finish() {
  wind_up();
  Sampled all;
  for (std::size_t index = 0; index < samplers_.size(); ++index) {
    Sampled own = samplers_[index].finish();
    if (own.traces.empty() && !own.warnings.empty()) {
      own.traces.push_back({.id = {{true, plan_.switches[index].name}}});
    }
    all.add(std::move(own));
  }
  const std::map<PortId, std::string> peers = analysis::peers_in(all.traces);
  const analysis::Cabling cabling(plan_, peers);
  std::map<PortId, BitRate> link_rates;
  for (const analysis::Cable& cable : cabling.cables()) {
    if (cable.switch_port && cable.rate) {
      link_rates[*cable.switch_port] = *cable.rate;
    }
  }
  for (counters::Sampler& sampler : samplers_) {
    // Someone else's stuck port is no reason to stop this run.
    sampler.ignore(cabling.unrelated_ports());
    sampler.set_link_rates(link_rates);
  }
  drop_idle_foreign_ports(cabling, peers, all.traces);
  return all;
}

}  // namespace crosstalk::controller
