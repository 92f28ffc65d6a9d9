#include "gen/counters/exposition.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/counters/prometheus_text.h"

namespace crosstalk::counters {
namespace {

// A key of [switch.counters], with the factor that converts its unit to the counter kind's.
struct MetricKey {
  std::string name;
  CounterKind counter_kind;
  double scale = 1;
};

std::vector<MetricKey> metric_keys() {
  std::vector<MetricKey> keys;
  for (std::size_t index = 0; index < kEnumNames<CounterKind>.size(); ++index) {
    const auto counter_kind = static_cast<CounterKind>(index);
    const std::string name(name_of(counter_kind));
    const std::string stem = name.substr(0, name.rfind('_'));
    const bool host_only =
        (counter_kind >= CounterKind::ecn_received && counter_kind <= CounterKind::cnps_ignored) ||
        (counter_kind >= CounterKind::gaps && counter_kind <= CounterKind::host_drops);
    if (!host_only) {
      keys.push_back({name, counter_kind});
    }
    if (is_pause_time(counter_kind)) {
      keys.push_back({stem + "_us", counter_kind, 1e3});
      keys.push_back({stem + "_seconds", counter_kind, 1e9});
    } else if (counter_kind == CounterKind::speed_bps) {
      keys.push_back({stem + "_mbps", counter_kind, 1e6});
    }
  }
  return keys;
}

std::optional<int> parse_priority(std::string_view text) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number < kPriorityCount
             ? std::optional(static_cast<int>(*number))
             : std::nullopt;
}

// If the pattern has a priority placeholder, a match also sets `priority`.
bool matches(std::string_view pattern, std::string_view text, std::optional<int>& priority) {
  const std::size_t mark = pattern.find(kPriorityPlaceholder);
  if (mark == std::string_view::npos) {
    return pattern == text;
  }
  if (text.size() + kPriorityPlaceholder.size() != pattern.size() + 1 ||
      !text.starts_with(pattern.substr(0, mark)) ||
      !text.ends_with(pattern.substr(mark + kPriorityPlaceholder.size()))) {
    return false;
  }
  priority = parse_priority(text.substr(mark, 1));
  return priority.has_value();
}

const std::string* text_of(std::span<const NamedText> list, std::string_view name) {
  const auto found = std::ranges::find(list, name, &NamedText::name);
  return found == list.end() || found->text.empty() ? nullptr : &found->text;
}

// A sample that the plan maps to a counter.
struct Match {
  const SwitchMetric* metric = nullptr;
  int priority = kWholePort;
  std::uint64_t value = 0;
};

struct MappedSample {
  MetricSample sample;
  std::vector<Match> matches;
};

std::string_view label_of(const MetricSample& sample, std::string_view name) {
  const std::string* text = text_of(sample.labels, name);
  return text != nullptr ? *text : std::string_view{};
}

std::optional<Match> match_of(const MetricSample& sample, const SwitchMetric& metric,
                              const SwitchPlan& plan) {
  std::optional<int> priority;
  const auto has = [&](const NamedText& label) {
    return matches(label.text, label_of(sample, label.name), priority);
  };
  if (!matches(metric.name, sample.name, priority) || !std::ranges::all_of(metric.labels, has)) {
    return std::nullopt;
  }
  if (!priority) {
    const std::string_view text = label_of(sample, plan.labels.priority);
    priority = text.empty() ? kWholePort : parse_priority(text);
  }
  const long double value = std::round(sample.value * metric.scale);
  if (label_of(sample, plan.labels.port).empty() || !priority || std::isnan(value) || value < 0 ||
      value >= 0x1p64L) {
    return std::nullopt;
  }
  return Match{&metric, *priority, static_cast<std::uint64_t>(value)};
}

std::vector<Match> matches_of(const MetricSample& sample,
                              std::span<const SwitchMetric* const> metrics,
                              const SwitchPlan& plan) {
  std::vector<Match> found;
  for (const SwitchMetric* metric : metrics) {
    // A sample that matches two selectors of the same counter kind counts once.
    if (const auto match = match_of(sample, *metric, plan);
        match && std::ranges::none_of(found, [&](const Match& each) {
          return each.metric->counter_kind == metric->counter_kind;
        })) {
      found.push_back(*match);
    }
  }
  return found;
}

std::vector<MappedSample> mapped_samples(std::string_view text, const SwitchPlan& plan) {
  std::map<std::string_view, std::vector<const SwitchMetric*>> metrics_by_name;
  std::vector<MappedSample> mapped;
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty() || trim(line).starts_with('#')) {
      continue;
    }
    auto sample = parse_sample(line);
    if (!sample) {
      fail(
          "line {} of its response is not a metric; check that the URL serves Prometheus' text "
          "format",
          number);
    }
    const auto [named, is_new] = metrics_by_name.try_emplace(sample->name);
    for (const SwitchMetric& metric :
         is_new ? std::span{plan.metrics} : std::span<const SwitchMetric>{}) {
      if (std::optional<int> priority; matches(metric.name, sample->name, priority)) {
        named->second.push_back(&metric);
      }
    }
    if (std::vector<Match> found = matches_of(*sample, named->second, plan); !found.empty()) {
      mapped.push_back({std::move(*sample), std::move(found)});
    }
  }
  return mapped;
}

// The labels in which gnmic, junos_exporter and Prometheus put the switch's name.
constexpr auto kSwitchLabels = std::to_array<std::string_view>({"source", "target", "instance"});
// These labels may describe either a switch or a port. One is taken to name the switch only if it
// distinguishes ports that have the same name.
constexpr auto kPossibleSwitchLabels = std::to_array<std::string_view>(
    {"hostname", "host", "device", "node", "agent_host", "sysName", "system_name", "switch_name",
     "device_name", "host_name", "router"});
// gnmic repeats a path that two subscriptions share, with another value of this label.
constexpr std::string_view kSubscriptionLabel = "subscription_name";

// Returns whether `label` differs among samples that have the same value of the label `within`. If
// `within` is empty, all samples are compared.
bool has_distinct_values(std::span<const MappedSample> samples, std::string_view label,
                         std::string_view within) {
  std::map<std::string_view, std::string_view> first_values;
  return std::ranges::any_of(samples, [&](const MappedSample& each) {
    const std::string_view value = label_of(each.sample, label);
    return !value.empty() &&
           first_values.try_emplace(label_of(each.sample, within), value).first->second != value;
  });
}

// Finds the label that distinguishes switches. Empty if the response seems to be from one switch.
std::string_view find_switch_label(std::span<const MappedSample> samples,
                                   const PortLabels& labels) {
  const auto is_unassigned = [&](std::string_view label) {
    return label != labels.port && label != labels.priority && label != labels.peer;
  };
  for (const std::string_view label : kSwitchLabels) {
    if (is_unassigned(label) && has_distinct_values(samples, label, "")) {
      return label;
    }
  }
  for (const std::string_view label : kPossibleSwitchLabels) {
    if (is_unassigned(label) && has_distinct_values(samples, label, labels.port)) {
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

std::string peer_of(const PortId& port, std::string_view labelled, const SwitchPlan& plan) {
  const std::string* listed = plan.peers.empty() ? nullptr : text_of(plan.peers, port.text());
  listed = listed != nullptr ? listed : text_of(plan.peers, port.name);
  return listed != nullptr ? *listed : std::string(labelled);
}

}  // namespace

std::vector<std::string> switch_metric_keys() {
  std::vector<std::string> names;
  std::ranges::transform(metric_keys(), std::back_inserter(names), &MetricKey::name);
  return names;
}

SwitchMetric parse_switch_metric(std::string_view key, std::string_view selector) {
  const std::vector<MetricKey> keys = metric_keys();
  const auto known = std::ranges::find(keys, key, &MetricKey::name);
  auto parsed = parse_selector(selector);
  if (known == keys.end() || !parsed) {
    fail(R"({} is not a metric; write its name, as in 'pfc_frames_total{{direction="rx"}}')",
         quote(selector));
  }
  return {known->counter_kind, std::string(parsed->name), std::move(parsed->labels), known->scale};
}

std::vector<SwitchMetric> default_switch_metrics() {
  std::vector<SwitchMetric> metrics;
  for (const auto& [name, counter_kind, scale] : metric_keys()) {
    metrics.push_back({counter_kind,
                       fmt::format("switch_{}{}", name, is_gauge(counter_kind) ? "" : "_total"),
                       {},
                       scale});
  }
  return metrics;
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
  // Without a final newline, the last number may be truncated.
  if (!text.ends_with('\n') && !text.ends_with("# EOF") && !text.empty()) {
    fail(
        "its response ends in the middle of a line; check that the URL serves Prometheus' text "
        "format");
  }
  const std::vector<MappedSample> samples = mapped_samples(text, plan_);
  if (samples.empty()) {
    fail(
        "its response has no metric from [switch.counters] with the label {}; compare those names "
        "with the ones that the URL serves",
        quote(plan_.labels.port));
  }
  if (switch_label_.empty()) {
    switch_label_ = find_switch_label(samples, plan_.labels);
  }
  using SwitchAndPort = std::pair<std::string_view, std::string_view>;
  std::map<SwitchAndPort, std::map<std::pair<CounterKind, int>, CounterSum>> sums;
  for (const auto& [sample, found] : samples) {
    std::string_view device = label_of(sample, plan_.labels.device);
    if (const std::string_view other = label_of(sample, switch_label_); device.empty()) {
      device = other.empty() ? plan_.name : switch_name_for(other);
    }
    const std::string_view port = label_of(sample, plan_.labels.port);
    for (const Match& match : found) {
      if (!sums[{device, port}][{match.metric->counter_kind, match.priority}].add(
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
      readings.push_back({.id = {port, key.first, key.second},
                          .name = sum.name(),
                          .peer = peer_of(port, sum.peer, plan_),
                          .value = sum.value});
    }
  }
  return readings;
}

}  // namespace crosstalk::counters
