#include "gen/counters/mapped_samples.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::counters {
namespace {

using Outcome = MetricUse::Outcome;

// What the placeholders of a metric's name and labels matched.
struct Captures {
  std::string_view port;
  std::optional<int> priority;
};

std::optional<int> parse_priority(std::string_view text) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number < kPriorityCount
             ? std::optional(static_cast<int>(*number))
             : std::nullopt;
}

// The length of the text that matches a pattern which has no port placeholder.
std::size_t matched_size(std::string_view pattern) {
  return pattern.find(kPriorityPlaceholder) == std::string_view::npos
             ? pattern.size()
             : pattern.size() - kPriorityPlaceholder.size() + 1;
}

bool matches_without_port(std::string_view pattern, std::string_view text, Captures& captures) {
  const std::size_t mark = pattern.find(kPriorityPlaceholder);
  if (mark == std::string_view::npos) {
    return pattern == text;
  }
  if (text.size() != matched_size(pattern) || !text.starts_with(pattern.substr(0, mark)) ||
      !text.ends_with(pattern.substr(mark + kPriorityPlaceholder.size()))) {
    return false;
  }
  captures.priority = parse_priority(text.substr(mark, 1));
  return captures.priority.has_value();
}

bool matches(std::string_view pattern, std::string_view text, Captures& captures) {
  const std::size_t mark = pattern.find(kPortPlaceholder);
  if (mark == std::string_view::npos) {
    return matches_without_port(pattern, text, captures);
  }
  const std::string_view before = pattern.substr(0, mark);
  const std::string_view after = pattern.substr(mark + kPortPlaceholder.size());
  const std::size_t fixed = matched_size(before) + matched_size(after);
  if (text.size() <= fixed) {
    return false;
  }
  captures.port = text.substr(matched_size(before), text.size() - fixed);
  return matches_without_port(before, text.substr(0, matched_size(before)), captures) &&
         matches_without_port(after, text.substr(text.size() - matched_size(after)), captures);
}

std::string_view first_label_of(const MetricSample& sample, std::string_view name,
                                std::span<const std::string> others) {
  std::string_view value = label_of(sample, name);
  for (const std::string& other : others) {
    value = value.empty() ? label_of(sample, other) : value;
  }
  return value;
}

class SampleMapper {
 public:
  SampleMapper(const SwitchPlan& plan, std::span<MetricUse> uses) : plan_(plan), uses_(uses) {}

  void add(MetricSample sample, MappedResponse& response) {
    if (sample.name == plan_.labels.device) {
      response.switch_name = label_of(sample, plan_.labels.device);
    }
    MappedSample mapped{std::move(sample)};
    mapped.port = first_label_of(mapped.sample, plan_.labels.port, plan_.labels.other_ports);
    if (mapped.sample.name == plan_.neighbors) {
      response.neighbors.push_back(std::move(mapped));
      return;
    }
    for (const std::size_t index : metrics_named(mapped.sample.name)) {
      match(index, mapped);
    }
    if (!mapped.matches.empty()) {
      response.samples.push_back(std::move(mapped));
    }
  }

 private:
  const std::vector<std::size_t>& metrics_named(std::string_view name) {
    const auto [entry, is_new] = metrics_by_name_.try_emplace(name);
    for (std::size_t index = 0; is_new && index < plan_.metrics.size(); ++index) {
      if (Captures captures; matches(plan_.metrics[index].name, name, captures)) {
        entry->second.push_back(index);
      }
    }
    return entry->second;
  }

  std::optional<int> priority_named(std::string_view text, const SwitchMetric& metric) const {
    const auto& table = metric.priorities.empty() ? plan_.priorities : metric.priorities;
    if (const auto found = std::ranges::find(table, text, &QueuePriority::queue);
        found != table.end()) {
      return found->priority;
    }
    return text.empty() ? kWholePort : parse_priority(text);
  }

  void match(std::size_t index, MappedSample& mapped) {
    const SwitchMetric& metric = plan_.metrics[index];
    const MetricSample& sample = mapped.sample;
    Captures captures;
    const auto has = [&](const NamedText& label) {
      return matches(label.text, label_of(sample, label.name), captures);
    };
    const long double value = std::round(sample.value * metric.multiplier * metric.scale);
    if (!matches(metric.name, sample.name, captures) || !std::ranges::all_of(metric.labels, has) ||
        std::isnan(value) || value < 0 || value >= 0x1p64L) {
      return;
    }
    if (!captures.port.empty()) {
      mapped.port = captures.port;
    }
    const std::string_view queue =
        first_label_of(sample, plan_.labels.priority, plan_.labels.other_priorities);
    const auto priority = captures.priority ? captures.priority : priority_named(queue, metric);
    Outcome outcome = priority ? Outcome::used : Outcome::unknown_priority;
    outcome = mapped.port.empty() ? Outcome::no_port : outcome;
    if (outcome > uses_[index].outcome) {
      uses_[index] = {outcome, std::string(queue)};
    }
    // A sample that matches two selectors of the same counter kind counts once.
    if (priority && outcome == Outcome::used &&
        std::ranges::none_of(mapped.matches, [&](const Match& each) {
          return each.metric->counter_kind == metric.counter_kind;
        })) {
      mapped.matches.push_back({&metric, *priority, static_cast<std::uint64_t>(value)});
    }
  }

  const SwitchPlan& plan_;
  std::span<MetricUse> uses_;
  std::map<std::string_view, std::vector<std::size_t>> metrics_by_name_;
};

}  // namespace

std::string_view label_of(const MetricSample& sample, std::string_view name) {
  const auto found = std::ranges::find(sample.labels, name, &NamedText::name);
  return found == sample.labels.end() ? std::string_view{} : found->text;
}

MappedResponse map_samples(std::string_view text, const SwitchPlan& plan,
                           std::span<MetricUse> uses) {
  SampleMapper mapper(plan, uses);
  MappedResponse response;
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
    mapper.add(std::move(*sample), response);
  }
  return response;
}

}  // namespace crosstalk::counters
