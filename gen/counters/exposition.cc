#include "gen/counters/exposition.h"

#include <algorithm>
#include <map>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"

namespace crosstalk::counters {
namespace {

// The labels in which gnmic, junos_exporter and Prometheus put the switch's name.
constexpr auto kSwitchLabels = std::to_array<std::string_view>({"source", "target", "instance"});
// These labels may describe either a switch or a port. One is taken to name the switch only if it
// distinguishes ports that have the same name.
constexpr auto kPossibleSwitchLabels = std::to_array<std::string_view>(
    {"hostname", "host", "device", "node", "agent_host", "sysName", "system_name", "switch_name",
     "device_name", "host_name", "router"});
// gnmic repeats a path that two subscriptions share, with another value of this label.
constexpr std::string_view kSubscriptionLabel = "subscription_name";

// Returns whether `label` differs among the samples, or with `per_port` among those of one port.
bool has_distinct_values(std::span<const MappedSample> samples, std::string_view label,
                         bool per_port) {
  std::map<std::string_view, std::string_view> first_values;
  return std::ranges::any_of(samples, [&](const MappedSample& each) {
    const std::string_view value = label_of(each.sample, label);
    const std::string_view group = per_port ? each.port : std::string_view{};
    return !value.empty() && first_values.try_emplace(group, value).first->second != value;
  });
}

// Finds the label that distinguishes switches. Empty if the response seems to be from one switch.
std::string_view find_switch_label(std::span<const MappedSample> samples,
                                   const PortLabels& labels) {
  const auto is_unassigned = [&](std::string_view label) {
    return label != labels.port && label != labels.priority && label != labels.peer &&
           std::ranges::count(labels.other_ports, label) == 0;
  };
  for (const std::string_view label : kSwitchLabels) {
    if (is_unassigned(label) && has_distinct_values(samples, label, false)) {
      return label;
    }
  }
  for (const std::string_view label : kPossibleSwitchLabels) {
    if (is_unassigned(label) && has_distinct_values(samples, label, true)) {
      return label;
    }
  }
  return {};
}

// Adds up the samples that map to one counter.
struct CounterSum {
  const SwitchMetric* first = nullptr;
  std::map<std::string_view, std::string_view> subscriptions;  // The keys are metric names.
  std::string_view peer;  // The port's peer, if a label names it.
  std::uint64_t value = 0;
  std::optional<Nanos> refresh;  // The longest that its metrics state.
  std::optional<Nanos> timestamp;

  // Returns false if the sample cannot belong to the same port as the earlier ones.
  bool add(const MetricSample& sample, const Match& match, std::string_view sample_peer) {
    first = first == nullptr ? match.metric : first;
    // Keys for one counter kind in different units are alternatives, so only the first is used. The
    // metrics that are listed under one key are summed.
    if (match.metric->scale != first->scale) {
      return true;
    }
    const std::string_view subscription = label_of(sample, kSubscriptionLabel);
    const auto [known, is_new] = subscriptions.try_emplace(sample.name, subscription);
    if (known->second != subscription) {
      return true;
    }
    const bool has_other_peer = !peer.empty() && !sample_peer.empty() && peer != sample_peer;
    peer = peer.empty() ? sample_peer : peer;
    value += match.value;
    refresh = std::max(refresh, match.metric->refresh);
    timestamp = std::max(timestamp, sample.timestamp);
    return !has_other_peer && (is_new || first->counter_kind != CounterKind::speed_bps);
  }

  std::string name() const {
    std::string names;
    for (const auto& [metric, subscription] : subscriptions) {
      names.append(names.empty() ? "" : " + ").append(metric);
    }
    return names;
  }
};

// Without a final newline, the last number may be truncated.
void require_whole_lines(std::string_view text) {
  if (!text.ends_with('\n') && !text.ends_with("# EOF") && !text.empty()) {
    fail(
        "its response ends in the middle of a line; check that the URL serves Prometheus' text "
        "format");
  }
}

}  // namespace

ExpositionReader::ExpositionReader(SwitchPlan plan)
    : plan_(std::move(plan)), uses_(plan_.metrics.size()) {
  for (const auto& [port, peer] : plan_.peers) {
    listed_peers_.emplace(port, peer);
  }
}

// A cabling list may name a switch in another case, and without its domain or TCP port.
std::string ExpositionReader::peer_of(const PortId& port, std::string_view reported) const {
  if (!listed_peers_.empty()) {
    const std::string device = device_key(port.device.substr(0, port.device.find(':')));
    for (const std::string& key : {port.text(), device + "/" + port.name, port.name}) {
      if (const auto listed = listed_peers_.find(key); listed != listed_peers_.end()) {
        return listed->second;
      }
    }
  }
  return std::string(reported);
}

std::vector<std::string> ExpositionReader::warnings() const {
  std::vector<std::string> warnings;
  for (std::size_t index = 0; const SwitchMetric& metric : plan_.metrics) {
    const auto& [outcome, example] = uses_[index++];
    std::string reason;
    if (outcome == MetricUse::Outcome::no_port) {
      reason = fmt::format("it lacks the label {}; add its port's label to the list in labels.port",
                           quote(plan_.labels.port));
    } else if (outcome == MetricUse::Outcome::unknown_priority) {
      reason = fmt::format("its queue {} has no priority; map its queues in [switch.priorities]",
                           quote(example));
    } else if (outcome == MetricUse::Outcome::absent && metric.expected) {
      reason = "the endpoint serves no such sample; check its name and labels";
    }
    if (!reason.empty()) {
      warnings.push_back(fmt::format("the switch {} gives no {} from {}, because {}", plan_.name,
                                     name_of(metric.counter_kind), metric.name, reason));
    }
  }
  return warnings;
}

// Shortens "leaf1:57400" to "leaf1", unless another switch already has that name.
const std::string& ExpositionReader::switch_name_for(std::string_view value) {
  if (const auto known = switch_names_.find(value); known != switch_names_.end()) {
    return known->second;
  }
  const std::size_t colon = value.rfind(':');
  const std::string_view host = value.substr(0, colon);
  const bool host_is_unique =
      colon != std::string_view::npos && host.find(':') == std::string_view::npos &&
      parse_integer(value.substr(colon + 1)) &&
      std::ranges::none_of(switch_names_, [&](const auto& entry) { return entry.second == host; });
  return switch_names_.emplace(value, host_is_unique ? host : value).first->second;
}

std::vector<Reading> ExpositionReader::read(std::string_view text) {
  require_whole_lines(text);
  const MappedResponse response = map_samples(text, plan_, uses_);
  const std::vector<MappedSample>& samples = response.samples;
  if (samples.empty()) {
    fail(
        "its response has no metric from {} with the label {}; compare those names "
        "with the ones that the URL serves",
        plan_.preset.empty() ? "[switch.counters]" : "the preset " + quote(plan_.preset),
        quote(plan_.labels.port));
  }
  if (switch_label_.empty()) {
    switch_label_ = find_switch_label(samples, plan_.labels);
  }
  using SwitchAndPort = std::pair<std::string_view, std::string_view>;
  const auto place_of = [&](const MappedSample& mapped) {
    std::string_view device = label_of(mapped.sample, plan_.labels.device);
    if (const std::string_view other = label_of(mapped.sample, switch_label_);
        device.empty() && !other.empty()) {
      device = switch_name_for(other);
    }
    device = device.empty() ? response.switch_name : device;
    return SwitchAndPort{device.empty() ? plan_.name : device, mapped.port};
  };
  std::map<SwitchAndPort, std::string_view> neighbors;
  for (const MappedSample& neighbor : response.neighbors) {
    neighbors.emplace(place_of(neighbor), label_of(neighbor.sample, plan_.labels.peer));
  }
  std::map<SwitchAndPort, std::map<std::pair<CounterKind, int>, CounterSum>> sums;
  for (const MappedSample& mapped : samples) {
    const auto& [sample, port, found] = mapped;
    for (const Match& match : found) {
      if (!sums[place_of(mapped)][{match.metric->counter_kind, match.priority}].add(
              sample, match, label_of(sample, plan_.labels.peer))) {
        fail(
            "its response has several ports named {}, probably on different switches; set "
            "labels.switch to the label that names each switch",
            quote(port));
      }
    }
  }
  std::vector<Reading> readings;
  for (const auto& [switch_and_port, counters] : sums) {
    const PortId port{true, std::string(switch_and_port.first),
                      std::string(switch_and_port.second)};
    for (const auto& [key, sum] : counters) {
      readings.push_back(
          {.id = {port, key.first, key.second},
           .name = sum.name(),
           .peer = peer_of(port, sum.peer.empty() ? neighbors[switch_and_port] : sum.peer),
           .value = sum.value,
           .bits = sum.first->bits,
           .refresh = sum.refresh,
           .timestamp = sum.timestamp});
    }
  }
  return readings;
}

}  // namespace crosstalk::counters
