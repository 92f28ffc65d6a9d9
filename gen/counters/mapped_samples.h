#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/plan/switch_plan.h"
#include "core/results/traces.h"
#include "gen/counters/prometheus_text.h"

// Finds the samples of a response that a SwitchPlan maps, with the port and priority of each.
// exposition.h then assigns them to switches and adds them up.

namespace crosstalk::counters {

// One counter to which a sample adds.
struct Match {
  const SwitchMetric* metric = nullptr;
  int priority = kWholePort;
  std::uint64_t value = 0;
};

struct MappedSample {
  MetricSample sample;
  std::string port;
  std::vector<Match> matches;
};

// How far a metric's best sample got. Later values are better.
struct MetricUse {
  enum class Outcome : std::uint8_t { absent, no_port, unknown_priority, used };

  Outcome outcome = Outcome::absent;
  std::string example;  // For `unknown_priority`, the label's value.
};

// It points into the response's text and into the plan.
struct MappedResponse {
  std::vector<MappedSample> samples;
  std::vector<MappedSample> neighbors;  // The samples of SwitchPlan::neighbors.
  // The switch's name, if a metric is named after the switch label, as snmp_exporter's sysName is.
  std::string switch_name;
};

// Updates `uses`, which has an element for each of the plan's metrics. Throws if a line is
// malformed.
MappedResponse map_samples(std::string_view text, const SwitchPlan& plan,
                           std::span<MetricUse> uses);

// Returns an empty string if the sample lacks the label.
std::string_view label_of(const MetricSample& sample, std::string_view name);

}  // namespace crosstalk::counters
