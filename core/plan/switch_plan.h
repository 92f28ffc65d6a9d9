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

// In a metric's name, this matches the name of a port.
inline constexpr std::string_view kPortPlaceholder = "{port}";

// The priority that a value of the priority label, such as a queue's name, stands for.
struct QueuePriority {
  std::string queue;
  int priority = 0;

  bool operator==(const QueuePriority&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("queue", self.queue), stored("priority", self.priority));
  }
};

// Selects the Prometheus samples that give one kind of counter.
struct SwitchMetric {
  CounterKind counter_kind = CounterKind::bytes_sent;
  std::string name;
  std::vector<NamedText> labels;  // A sample must have all of these.
  double scale = 1;               // Converts the unit of its key to the unit of `counter_kind`.
  double multiplier = 1;          // Converts a sample's value to the unit of its key.
  std::optional<Nanos> refresh;   // Set if it differs from the endpoint's.
  int bits = 64;                  // The counter's width, at which it wraps.
  std::vector<QueuePriority> priorities;  // If set, these replace the endpoint's.
  bool expected = false;                  // The user named it, so its absence gets a warning.

  bool operator==(const SwitchMetric&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("meaning", self.counter_kind), stored("name", self.name),
          stored("labels", self.labels), stored("scale", self.scale),
          stored("multiplier", self.multiplier), stored("refresh_ns", self.refresh),
          stored("bits", self.bits), stored("priorities", self.priorities),
          stored("expected", self.expected));
  }
};

// The names of the labels that say which switch, port and priority a sample belongs to.
struct PortLabels {
  std::string device = "switch";
  std::string port = "port";
  std::string priority = "priority";
  std::string peer = "peer";
  // These are tried in order for a sample that lacks `port` or `priority`.
  std::vector<std::string> other_ports;
  std::vector<std::string> other_priorities;

  bool operator==(const PortLabels&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("switch_label", self.device), stored("port_label", self.port),
          stored("priority_label", self.priority), stored("peer_label", self.peer),
          stored("other_port_labels", self.other_ports),
          stored("other_priority_labels", self.other_priorities));
  }
};

// How the controller proves its identity to an endpoint, and checks the endpoint's.
struct SwitchAccess {
  std::string ca_file;  // Empty for the system's authorities.
  std::string cert_file;
  std::string key_file;
  Secret token;

  bool operator==(const SwitchAccess&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("ca_file", self.ca_file), stored("cert_file", self.cert_file),
          stored("key_file", self.key_file), not_stored(self.token));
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
  std::string preset;
  std::string neighbors;  // The metric whose peer label has each port's LLDP neighbour.
  std::vector<QueuePriority> priorities;
  SwitchAccess access;

  bool operator==(const SwitchPlan&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("url", self.url), stored("every_ns", self.every),
          stored("timeout_ns", self.timeout), stored("refresh_ns", self.refresh),
          flattened(self.labels), stored("metrics", self.metrics), stored("peers", self.peers),
          stored("preset", self.preset), stored("neighbors", self.neighbors),
          stored("priorities", self.priorities), flattened(self.access),
          not_stored(self.request_url));
  }
};

// A counter gives a rate only if it is updated twice in a phase.
constexpr Nanos phase_needed_for(Nanos refresh) { return 2 * refresh; }

}  // namespace crosstalk
