#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/counter_kind.h"
#include "core/util/clock.h"
#include "core/util/secret.h"

namespace crosstalk {

struct NamedText {
  std::string name;
  std::string text;

  bool operator==(const NamedText&) const = default;
};

// Stands for a digit, in a metric's name or a label's value.
inline constexpr std::string_view kPriorityMark = "{priority}";

// The samples of an exposition that have one meaning.
struct SwitchMetric {
  CounterKind counter_kind = CounterKind::bytes_sent;
  std::string name;
  std::vector<NamedText> labels;  // That a sample must have.
  double scale = 1;               // To the meaning's own unit.
};

// The labels that place a sample.
struct PortLabels {
  std::string device = "switch";
  std::string port = "port";
  std::string priority = "priority";
  std::string peer = "peer";
};

// A Prometheus or OpenMetrics endpoint with the counters of one switch or several.
struct SwitchPlan {
  std::string name;    // Of the switch, unless its samples have a label for that.
  std::string url;     // For people: its query is hidden.
  Secret request_url;  // The whole URL. Only the controller that read the scenario has it.
  Nanos every = 250ms;
  Nanos timeout = 2s;
  std::optional<Nanos> refresh;
  PortLabels labels;
  std::vector<SwitchMetric> metrics;
  std::vector<NamedText> peers;  // By port.
};

}  // namespace crosstalk
