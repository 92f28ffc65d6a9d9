#include "analysis/metrics/uplink_metrics.h"

#include <algorithm>
#include <cmath>

#include "analysis/fabric/traffic.h"
#include "analysis/metrics/metric_writer.h"
#include "core/model/ceiling.h"

namespace crosstalk::analysis {
namespace {

// Returns the lowest total speed between any leaf and spine, as the switches report it.
std::optional<BitRate> counted_uplink_speed(const Observations& observed) {
  std::map<std::pair<std::string, std::string>, double> speeds;
  const auto counted = std::ranges::find_if(observed.phase_groups, [](const PhaseGroup& each) {
    return each.load && each.load->counted;
  });
  if (counted == observed.phase_groups.end()) {
    return std::nullopt;
  }
  for (const LinkLoad& link : counted->load.value_or(FabricLoad{}).links) {
    if (!link.of_nic && link.capacity) {
      speeds[{link.lower, link.upper}] += link.capacity->per_second;
    }
  }
  std::optional<BitRate> slowest;
  for (const auto& [ends, speed] : speeds) {
    slowest = std::min(slowest.value_or(BitRate{speed}), BitRate{speed});
  }
  return slowest;
}

// Returns an empty string if the flows' spines are known.
std::string why_untraced(const Topology& topology, const UplinkHistory& history) {
  if (history.worst.queue_pairs == 0) {
    return "no flows were recorded: no phase finished, or there were over 100,000 flows";
  }
  if (!history.worst.bytes) {
    return "a rank's leaf is unknown";
  }
  if (history.worst.bytes == 0) {
    return "no flow crosses a spine";
  }
  if (!history.steering.value_or(Steering{}).held) {
    return "the switches' counters contradict the traced paths";
  }
  if (!topology.traced) {
    return "the switches do not reveal which spine a flow takes";
  }
  return history.traced.empty() ? "the flows were too many for topology.probe_rate, or a probe was "
                                  "never answered"
                                : "";
}

Metric value_if(bool known, double value, const std::string& reason_if_unknown) {
  return known ? Metric{value} : absent(reason_if_unknown);
}

}  // namespace

std::optional<BitRate> uplink_payload_rate(const AnalysisContext& context, std::size_t workload) {
  const auto given = context.plan.topology.uplink_rate;
  const auto speed = given ? given : counted_uplink_speed(context.observed);
  return speed ? payload_rate_at(context.plan.workloads[workload], speed) : std::nullopt;
}

std::optional<double> ideal_time(const AnalysisContext& context, std::size_t workload) {
  const WorkloadPlan& collective = context.plan.workloads[workload];
  const UplinkUse& use = context.observed.uplinks[workload].worst;
  if (!collective.ceiling || !use.bytes) {
    return std::nullopt;
  }
  const double on_nics = 1e9 * seconds_for(collective.collective()->size, *collective.ceiling) *
                         bus_factor(collective);
  if (use.bytes == 0) {
    return on_nics;
  }
  const auto rate = uplink_payload_rate(context, workload);
  if (!rate || use.ideal_bytes == 0) {
    return std::nullopt;
  }
  return std::max(on_nics, 8e9 * use.ideal_bytes / rate->per_second);
}

void add_uplink_metrics(const AnalysisContext& context, std::size_t workload,
                        const MetricWriter& writer) {
  const UplinkHistory& history = context.observed.uplinks[workload];
  const UplinkUse& use = history.worst;
  const std::string untraced = why_untraced(context.plan.topology, history);
  writer.add("queue_pairs", value_if(use.queue_pairs > 0, real(use.queue_pairs), untraced));
  writer.add("uplinks.bytes",
             value_if(use.bytes.has_value(), std::round(use.bytes.value_or(0)), untraced));

  double mean = 0;
  double maximum = 0;
  for (const auto& [round, each] : history.traced) {
    mean += each.ratio / static_cast<double>(history.traced.size());
    maximum = std::max(maximum, each.ratio);
  }
  writer.add("uplinks.busiest_ratio.mean", value_if(untraced.empty(), mean, untraced));
  writer.add("uplinks.busiest_ratio.max", value_if(untraced.empty(), maximum, untraced));
  writer.add(
      "uplinks.steering_held",
      value_if(history.steering.has_value(), history.steering.value_or(Steering{}).held ? 1 : 0,
               untraced.empty() ? "no leaf's uplinks were counted, or other traffic was on them"
                                : untraced));

  const auto ideal = ideal_time(context, workload);
  const std::string no_ideal =
      "it needs the leaves, the spines and the speeds; give `uplink` in [topology], or a "
      "[[switch]]";
  writer.add("uplinks.ideal_us",
             value_if(ideal.has_value(), ideal.value_or(0) / kNanosPerMicro, no_ideal));
  const Series& alone = context.observed.series[workload].alone;
  Metric ratio = absent(ideal ? "no sample was taken alone" : no_ideal);
  if (context.plan.workloads[workload].job() != nullptr) {
    ratio = absent("a job's exchanges are not timed apart from its compute; see `ideal_ratio`");
  } else if (ideal && alone.count() > 0) {
    ratio = {.value = exchange_time(context.plan.workloads[workload], alone) / *ideal,
             .bound = alone.unfinished() > 0 ? Metric::Bound::at_least : Metric::Bound::exact};
  }
  writer.add("uplinks.ideal_ratio", ratio);
}

}  // namespace crosstalk::analysis
