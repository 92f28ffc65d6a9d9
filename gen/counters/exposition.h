#pragma once

#include <map>

#include "core/plan/switch_plan.h"
#include "gen/counters/mapped_samples.h"
#include "gen/counters/source.h"

// Maps the metrics that a switch's exporter serves, in the Prometheus or OpenMetrics text format,
// to counter readings. The scenario's [switch.counters] table defines the mapping.

namespace crosstalk::counters {

// Reads the responses of one endpoint. It remembers which label distinguishes the endpoint's
// switches, so that a switch keeps its name when another is missing from a response.
class ExpositionReader {
 public:
  explicit ExpositionReader(SwitchPlan plan);

  // Returns the readings that the plan maps. Samples with the same switch, port, priority and
  // counter kind are summed. Throws if the text is malformed, has no mapped metric, or mixes
  // switches that cannot be told apart.
  std::vector<Reading> read(std::string_view text);
  // Describes the metrics that no response so far has given a usable sample of, if the user named
  // them or if they were served with labels that do not fit.
  std::vector<std::string> warnings() const;

 private:
  std::string peer_of(const PortId& port, std::string_view reported) const;
  const std::string& switch_name_for(std::string_view value);

  SwitchPlan plan_;
  std::map<std::string, std::string> listed_peers_;  // The keys are "port" or "switch/port".
  std::vector<MetricUse> uses_;                      // One for each of the plan's metrics.
  // The detected label, for samples without the plan's switch label.
  std::string switch_label_;
  // The keys are values of that label.
  std::map<std::string, std::string, std::less<>> switch_names_;
};

}  // namespace crosstalk::counters
