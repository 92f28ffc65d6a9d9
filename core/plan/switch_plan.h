#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/counter_kind.h"
#include "core/plan/stored_fields.h"
#include "core/util/clock.h"
#include "core/util/secret.h"

// Where the controller reads switch counters, and how the metrics that it finds there map to
// CounterKind. Each SwitchPlan comes from a [[switch]] table or from CROSSTALK_SWITCHES.

namespace crosstalk {

struct NamedText {
  std::string name;
  std::string text;

  bool operator==(const NamedText&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("text", self.text));
  }
};

// In a metric's name or a label's value, this matches the digit of a priority.
inline constexpr std::string_view kPriorityPlaceholder = "{priority}";

// Selects the Prometheus samples that give one kind of counter.
struct SwitchMetric {
  CounterKind counter_kind = CounterKind::bytes_sent;
  std::string name;
  std::vector<NamedText> labels;  // A sample must have all of these.
  double scale = 1;               // Converts a sample's value to the unit of `counter_kind`.

  bool operator==(const SwitchMetric&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("meaning", self.counter_kind), stored("name", self.name),
          stored("labels", self.labels), stored("scale", self.scale));
  }
};

// The names of the labels that say which switch, port and priority a sample belongs to.
struct PortLabels {
  std::string device = "switch";
  std::string port = "port";
  std::string priority = "priority";
  std::string peer = "peer";

  bool operator==(const PortLabels&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("switch_label", self.device), stored("port_label", self.port),
          stored("priority_label", self.priority), stored("peer_label", self.peer));
  }
};

// A Prometheus or OpenMetrics endpoint that serves the counters of one or more switches.
struct SwitchPlan {
  std::string name;    // The switch's name, used for samples that have no switch label.
  std::string url;     // The URL for display, with its query hidden.
  Secret request_url;  // The full URL. Only the controller that read the scenario has it.
  Nanos every = 250ms;
  Nanos timeout = 2s;
  std::optional<Nanos> refresh;  // How often the endpoint updates its values. Measured if unset.
  PortLabels labels;
  std::vector<SwitchMetric> metrics;
  std::vector<NamedText> peers;  // Each port's name, and what the port is cabled to.

  bool operator==(const SwitchPlan&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("url", self.url), stored("every_ns", self.every),
          stored("timeout_ns", self.timeout), stored("refresh_ns", self.refresh),
          flattened(self.labels), stored("metrics", self.metrics), stored("peers", self.peers),
          not_stored(self.request_url));
  }
};

}  // namespace crosstalk
