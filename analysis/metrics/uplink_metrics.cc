#include "analysis/uplink_figures.h"

#include <algorithm>
#include <cmath>

#include "analysis/traffic.h"
#include "core/ceiling.h"

namespace crosstalk::analysis {
namespace {

std::optional<BitRate> counted_uplink_speed(const Observations& seen) {
  std::map<std::pair<std::string, std::string>, double> speeds;
  const auto counted = std::ranges::find_if(
      seen.situations, [](const Situation& each) { return each.load && each.load->counted; });
  if (counted == seen.situations.end()) {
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

// Empty if the flows' spines are known.
std::string why_untraced(const Topology& topology, const UplinkHistory& history) {
  if (history.worst.queue_pairs == 0) {
    return "no flows were recorded: no phase finished, or they were over 100,000";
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
    return "the switches do not tell which spine a flow takes";
  }
  return history.traced.empty() ? "the flows were too many for topology.probe_rate, or a probe was "
                                  "never answered"
                                : "";
}

Figure figure_or(std::optional<double> value, const std::string& reason,
                 Figure::Kind kind = Figure::Kind::real) {
  return {.value = value, .kind = kind, .reason = value ? "" : reason};
}

}  // namespace

std::optional<BitRate> uplink_payload_rate(const Evidence& evidence, std::size_t workload) {
  const auto given = evidence.plan.topology.uplink_rate;
  const auto speed = given ? given : counted_uplink_speed(evidence.seen);
  return speed ? payload_rate_at(evidence.plan.workloads[workload], speed) : std::nullopt;
}

std::optional<double> ideal_time(const Evidence& evidence, std::size_t workload) {
  const WorkloadPlan& collective = evidence.plan.workloads[workload];
  const UplinkUse& use = evidence.seen.uplinks[workload].worst;
  if (!collective.ceiling || !use.bytes) {
    return std::nullopt;
  }
  const double on_nics = 1e9 * seconds_for(collective.collective()->size, *collective.ceiling) *
                         bus_factor(collective);
  if (use.bytes == 0) {
    return on_nics;
  }
  const auto rate = uplink_payload_rate(evidence, workload);
  if (!rate || use.ideal_bytes == 0) {
    return std::nullopt;
  }
  return std::max(on_nics, 8e9 * use.ideal_bytes / rate->per_second);
}

void add_uplink_figures(const Evidence& evidence, std::size_t workload, Figures& figures) {
  using enum Figure::Kind;
  const UplinkHistory& history = evidence.seen.uplinks[workload];
  const UplinkUse& use = history.worst;
  const std::string untraced = why_untraced(evidence.plan.topology, history);
  const auto known_if = [](bool known, double value) {
    return known ? std::optional(value) : std::nullopt;
  };
  figures.add("queue_pairs",
              figure_or(known_if(use.queue_pairs > 0, static_cast<double>(use.queue_pairs)),
                        untraced, count));
  figures.add("uplinks.bytes",
              figure_or(known_if(use.bytes.has_value(), std::round(use.bytes.value_or(0))),
                        untraced, count));

  double total = 0;
  double most = 0;
  for (const auto& [round, each] : history.traced) {
    total += each.ratio / static_cast<double>(history.traced.size());
    most = std::max(most, each.ratio);
  }
  figures.add("uplinks.busiest_ratio.mean", figure_or(known_if(untraced.empty(), total), untraced));
  figures.add("uplinks.busiest_ratio.max", figure_or(known_if(untraced.empty(), most), untraced));
  figures.add(
      "uplinks.steering_held",
      figure_or(known_if(history.steering.has_value(),
                         history.steering.value_or(Steering{}).held ? 1 : 0),
                untraced.empty() ? "no leaf's uplinks were counted, or other traffic was on them"
                                 : untraced,
                flag));

  const auto ideal = ideal_time(evidence, workload);
  const std::string no_ideal =
      "it needs the leaves, the spines and the speeds; give `uplink` in [topology], or a "
      "[[switch]]";
  figures.add("uplinks.ideal_us",
              figure_or(known_if(ideal.has_value(), ideal.value_or(0) / 1e3), no_ideal));
  const Series& alone = evidence.seen.series[workload].alone;
  Figure ratio = figure_or({}, ideal ? "no sample was taken alone" : no_ideal);
  if (ideal && alone.count() > 0) {
    ratio = {.value = exchange_time(evidence.plan.workloads[workload], alone) / *ideal,
             .bound = alone.unfinished() > 0 ? Figure::Bound::at_least : Figure::Bound::exact};
  }
  figures.add("uplinks.ideal_ratio", ratio,
              {.role = FigureInfo::Role::time, .phase = PhaseKind::alone});
}

}  // namespace crosstalk::analysis
