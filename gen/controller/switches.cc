#include "gen/controller/switches.h"

#include "analysis/cabling.h"
#include "gen/counters/switch_source.h"

namespace crosstalk::controller {

Switches::Switches(const Plan& plan) : plan_(plan) {
  for (const SwitchPlan& each : plan.switches) {
    samplers_.emplace_back(std::vector{counters::switch_source(each)}, each.every,
                           plan.watching.abort_paused, std::nullopt);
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

counters::Sampled Switches::finish() {
  for (counters::Sampler& sampler : samplers_) {
    sampler.wind_up();
  }
  counters::Sampled all;
  for (counters::Sampler& sampler : samplers_) {
    all.add(sampler.finish());
  }
  // Someone else's stuck port is no reason to stop this run.
  const analysis::Cabling cabling(plan_, analysis::peers_in(all.traces));
  for (counters::Sampler& sampler : samplers_) {
    sampler.ignore(cabling.strangers());
  }
  return all;
}

}  // namespace crosstalk::controller
