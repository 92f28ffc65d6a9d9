#include "gen/commands/other_traffic.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/fabric/cabling.h"

namespace crosstalk::controller {
namespace {

// Traffic is reported from this share of the link, or from this rate if the link's is unknown.
constexpr double kNotableShare = 0.01;
constexpr BitRate kNotableRate{1e9};
// Fewer bytes than this are ignored, because even an idle host sends ARP, LLDP and heartbeats.
constexpr std::int64_t kMinBytes = 10'000;

BitRate rate_until(const CounterTrace& trace, Nanos end) {
  const auto after_end = std::ranges::upper_bound(trace.points, end, {}, &TracePoint::at);
  if (after_end - trace.points.begin() < 2) {
    return {};
  }
  const TracePoint& first = trace.points.front();
  const TracePoint& last = *std::prev(after_end);
  const std::int64_t bytes = last.value - first.value;
  return {bytes < kMinBytes ? 0 : 8 * static_cast<double>(bytes) / to_seconds(last.at - first.at)};
}

}  // namespace

std::vector<std::string> warn_of_other_traffic(const Plan& plan,
                                               std::span<const CounterTrace> traces,
                                               Nanos idle_time) {
  const analysis::Cabling cabling(plan, analysis::peers_in(traces));
  std::map<const analysis::Cable*, BitRate> rates;
  for (const CounterTrace& trace : traces) {
    if (is_bytes(trace.id.counter_kind)) {
      BitRate& maximum = rates[cabling.cable_at(trace.id.port)];
      maximum = std::max(maximum, rate_until(trace, idle_time));
    }
  }
  std::vector<std::string> warnings;
  for (const analysis::Cable& cable : cabling.cables()) {
    const BitRate notable =
        cable.rate ? BitRate{kNotableShare * cable.rate->per_second} : kNotableRate;
    if (rates[&cable] >= notable) {
      warnings.push_back(fmt::format(
          "{} already carries {} on {}; a run disturbs that traffic, and is disturbed by it",
          cable.nic.device, format_rate(rates[&cable]), cable.nic.name));
    }
  }
  return warnings;
}

}  // namespace crosstalk::controller
