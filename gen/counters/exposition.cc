#include "gen/counters/exposition.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::counters {
namespace {

struct Key {
  std::string name;
  CounterKind counter_kind;
  double scale = 1;
};

std::vector<Key> all_keys() {
  std::vector<Key> keys;
  for (std::size_t index = 0; index < kEnumNames<CounterKind>.size(); ++index) {
    const auto counter_kind = static_cast<CounterKind>(index);
    const std::string name(name_of(counter_kind));
    const std::string stem = name.substr(0, name.rfind('_'));
    const bool of_hosts =
        (counter_kind >= CounterKind::ecn_received && counter_kind <= CounterKind::cnps_ignored) ||
        (counter_kind >= CounterKind::gaps && counter_kind <= CounterKind::host_drops);
    if (!of_hosts) {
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

// Takes a series, `name{label="value",...}`, off the front of a line.
class SeriesReader {
 public:
  explicit SeriesReader(std::string_view text) : rest_(trim(text)) {}

  std::string_view take_name() {
    std::size_t size = 0;
    while (size < rest_.size()) {
      if (rest_.substr(size).starts_with(kPriorityMark)) {
        size += kPriorityMark.size();
      } else if (const char letter = rest_[size];
                 std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
                 letter == ':') {
        ++size;
      } else {
        break;
      }
    }
    const std::string_view name = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return name;
  }

  std::optional<std::vector<NamedText>> take_labels() {
    std::vector<NamedText> labels;
    if (!take('{')) {
      return labels;
    }
    while (!take('}')) {
      const std::string_view name = take_name();
      const auto value = !name.empty() && take('=') && take('"') ? take_quoted() : std::nullopt;
      if (!value) {
        return std::nullopt;
      }
      labels.push_back({std::string(name), *value});
      take(',');
    }
    return labels;
  }

  std::string_view rest() const { return trim(rest_); }

 private:
  bool take(char wanted) {
    rest_ = trim(rest_);
    const bool found = rest_.starts_with(wanted);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::optional<std::string> take_quoted() {
    std::string value;
    for (std::size_t index = 0; index < rest_.size(); ++index) {
      if (rest_[index] == '"') {
        rest_.remove_prefix(index + 1);
        return value;
      }
      const bool escaped = rest_[index] == '\\' && index + 1 < rest_.size();
      index += escaped ? 1 : 0;
      value += escaped && rest_[index] == 'n' ? '\n' : rest_[index];
    }
    return std::nullopt;
  }

  std::string_view rest_;
};

std::optional<int> parse_priority(std::string_view text) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number < kPriorityCount
             ? std::optional(static_cast<int>(*number))
             : std::nullopt;
}

// Sets `priority` if the pattern has its mark.
bool matches(std::string_view pattern, std::string_view text, std::optional<int>& priority) {
  const std::size_t mark = pattern.find(kPriorityMark);
  if (mark == std::string_view::npos) {
    return pattern == text;
  }
  if (text.size() + kPriorityMark.size() != pattern.size() + 1 ||
      !text.starts_with(pattern.substr(0, mark)) ||
      !text.ends_with(pattern.substr(mark + kPriorityMark.size()))) {
    return false;
  }
  priority = parse_priority(text.substr(mark, 1));
  return priority.has_value();
}

const std::string* text_of(std::span<const NamedText> list, std::string_view name) {
  const auto found = std::ranges::find(list, name, &NamedText::name);
  return found == list.end() || found->text.empty() ? nullptr : &found->text;
}

struct Sample {
  std::string_view name;
  std::vector<NamedText> labels;
  long double value = 0;  // Which holds any 64-bit count exactly.
};

std::optional<Sample> parse_sample(std::string_view line) {
  SeriesReader reader(line);
  Sample sample{reader.take_name()};
  auto labels = reader.take_labels();
  // A timestamp or an exemplar may follow.
  std::string_view number = reader.rest().substr(0, reader.rest().find_first_of(" \t"));
  number.remove_prefix(number.starts_with('+') ? 1 : 0);
  // For a long double, libstdc++ reads on to a terminator.
  const std::string terminated(number);
  const char* const last = terminated.c_str() + terminated.size();
  const auto [end, error] = std::from_chars(terminated.c_str(), last, sample.value);
  if (sample.name.empty() || !labels || error != std::errc{} || end != last) {
    return std::nullopt;
  }
  sample.labels = std::move(*labels);
  return sample;
}

// A sample that the plan maps to a counter.
struct Match {
  const SwitchMetric* metric = nullptr;
  int priority = kWholePort;
  std::uint64_t value = 0;
};

struct MappedSample {
  Sample sample;
  std::vector<Match> matches;
};

std::string_view label_of(const Sample& sample, std::string_view name) {
  const std::string* text = text_of(sample.labels, name);
  return text != nullptr ? *text : std::string_view{};
}

std::optional<Match> match_of(const Sample& sample, const SwitchMetric& metric,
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

std::vector<Match> matches_of(const Sample& sample, std::span<const SwitchMetric* const> metrics,
                              const SwitchPlan& plan) {
  std::vector<Match> found;
  for (const SwitchMetric* metric : metrics) {
    // A sample that two selectors of one list both pick counts once.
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
      fail("line {} of its answer is no metric; check that the URL serves Prometheus' text format",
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

// The labels in which collectors name the switch: gnmic's, junos_exporter's and Prometheus' own.
constexpr auto kSwitchLabels = std::to_array<std::string_view>({"source", "target", "instance"});
// These may also describe a port. They name switches only if they tell ports of one name apart.
constexpr auto kPossibleSwitchLabels = std::to_array<std::string_view>(
    {"hostname", "host", "device", "node", "agent_host", "sysName", "system_name", "switch_name",
     "device_name", "host_name", "router"});
// gnmic repeats a path that two subscriptions share, with another value of this label.
constexpr std::string_view kSubscriptionLabel = "subscription_name";

// Whether the label has two values among samples that agree in the label `within`, if any.
bool has_two_values(std::span<const MappedSample> samples, std::string_view label,
                    std::string_view within) {
  std::map<std::string_view, std::string_view> first_values;
  return std::ranges::any_of(samples, [&](const MappedSample& each) {
    const std::string_view value = label_of(each.sample, label);
    return !value.empty() &&
           first_values.try_emplace(label_of(each.sample, within), value).first->second != value;
  });
}

// Empty if the answer seems to be of one switch.
std::string_view find_switch_label(std::span<const MappedSample> samples,
                                   const PortLabels& labels) {
  const auto is_free = [&](std::string_view label) {
    return label != labels.port && label != labels.priority && label != labels.peer;
  };
  for (const std::string_view label : kSwitchLabels) {
    if (is_free(label) && has_two_values(samples, label, "")) {
      return label;
    }
  }
  for (const std::string_view label : kPossibleSwitchLabels) {
    if (is_free(label) && has_two_values(samples, label, labels.port)) {
      return label;
    }
  }
  return {};
}

// The samples of one counter.
struct CounterSum {
  const SwitchMetric* first = nullptr;
  std::map<std::string_view, std::string_view> subscriptions;  // By the metric's name.
  std::string_view peer;                                       // From a label.
  std::uint64_t value = 0;

  // False if the sample cannot be of the same port as those before.
  bool add(const Sample& sample, const Match& match, std::string_view its_peer) {
    first = first == nullptr ? match.metric : first;
    // A meaning's keys in different units are alternatives. A list under one key is summed.
    if (match.metric->scale != first->scale) {
      return true;
    }
    const std::string_view subscription = label_of(sample, kSubscriptionLabel);
    const auto [known, is_new] = subscriptions.try_emplace(sample.name, subscription);
    if (known->second != subscription) {
      return true;
    }
    const bool has_other_peer = !peer.empty() && !its_peer.empty() && peer != its_peer;
    peer = peer.empty() ? its_peer : peer;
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
  std::ranges::transform(all_keys(), std::back_inserter(names), &Key::name);
  return names;
}

SwitchMetric parse_switch_metric(std::string_view key, std::string_view selector) {
  const std::vector<Key> keys = all_keys();
  const auto known = std::ranges::find(keys, key, &Key::name);
  SeriesReader reader(selector);
  const std::string_view name = reader.take_name();
  auto labels = reader.take_labels();
  if (known == keys.end() || name.empty() || !labels || !reader.rest().empty()) {
    fail(R"({} is not a metric; write its name, as in 'pfc_frames_total{{direction="rx"}}')",
         quote(selector));
  }
  return {known->counter_kind, std::string(name), std::move(*labels), known->scale};
}

std::vector<SwitchMetric> default_switch_metrics() {
  std::vector<SwitchMetric> metrics;
  for (const auto& [name, counter_kind, scale] : all_keys()) {
    metrics.push_back({counter_kind,
                       fmt::format("switch_{}{}", name, is_gauge(counter_kind) ? "" : "_total"),
                       {},
                       scale});
  }
  return metrics;
}

// "leaf1:57400" is the switch leaf1, unless another switch has that host too.
const std::string& ExpositionReader::name_for(std::string_view value) {
  if (const auto known = names_.find(value); known != names_.end()) {
    return known->second;
  }
  const std::size_t colon = value.rfind(':');
  const std::string_view host = value.substr(0, colon);
  const bool is_enough =
      colon != std::string_view::npos && host.find(':') == std::string_view::npos &&
      parse_integer(value.substr(colon + 1)) &&
      std::ranges::none_of(names_, [&](const auto& entry) { return entry.second == host; });
  return names_.emplace(value, is_enough ? host : value).first->second;
}

std::vector<Reading> ExpositionReader::read(std::string_view text) {
  // Otherwise the last number may be only the start of one.
  if (!text.ends_with('\n') && !text.ends_with("# EOF") && !text.empty()) {
    fail(
        "its answer ends in the middle of a line; check that the URL serves Prometheus' text "
        "format");
  }
  const std::vector<MappedSample> samples = mapped_samples(text, plan_);
  if (samples.empty()) {
    fail("its answer has no metric of [switch.counters] with the label {}; compare the names",
         quote(plan_.labels.port));
  }
  if (switch_label_.empty()) {
    switch_label_ = find_switch_label(samples, plan_.labels);
  }
  using Place = std::pair<std::string_view, std::string_view>;  // A switch, and its port.
  std::map<Place, std::map<std::pair<CounterKind, int>, CounterSum>> sums;
  for (const auto& [sample, found] : samples) {
    std::string_view device = label_of(sample, plan_.labels.device);
    if (const std::string_view other = label_of(sample, switch_label_); device.empty()) {
      device = other.empty() ? plan_.name : name_for(other);
    }
    const std::string_view port = label_of(sample, plan_.labels.port);
    for (const Match& match : found) {
      if (!sums[{device, port}][{match.metric->counter_kind, match.priority}].add(
              sample, match, label_of(sample, plan_.labels.peer))) {
        fail(
            "its answer has several ports named {}, as from several switches; set labels.switch to "
            "the label that names each switch",
            quote(port));
      }
    }
  }
  std::vector<Reading> readings;
  for (const auto& [place, counters] : sums) {
    const PortId port{true, std::string(place.first), std::string(place.second)};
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
