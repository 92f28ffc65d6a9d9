#include "gen/counters/exposition.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/text.h"

namespace crosstalk::counters {
namespace {

struct Key {
  std::string name;
  Meaning meaning;
  double scale = 1;
};

std::vector<Key> all_keys() {
  std::vector<Key> keys;
  for (std::size_t index = 0; index < kMeaningNames.size(); ++index) {
    const auto meaning = static_cast<Meaning>(index);
    const std::string name(name_of(meaning));
    const std::string stem = name.substr(0, name.rfind('_'));
    const bool of_hosts = (meaning >= Meaning::ecn_received && meaning <= Meaning::cnps_ignored) ||
                          (meaning >= Meaning::gaps && meaning <= Meaning::host_drops);
    if (!of_hosts) {
      keys.push_back({name, meaning});
    }
    if (is_pause_time(meaning)) {
      keys.push_back({stem + "_us", meaning, 1e3});
      keys.push_back({stem + "_seconds", meaning, 1e9});
    } else if (meaning == Meaning::speed_bps) {
      keys.push_back({stem + "_mbps", meaning, 1e6});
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

std::optional<Reading> reading_of(const Sample& sample, const Metric& metric,
                                  const SwitchPlan& plan) {
  std::optional<int> priority;
  const auto has = [&](const NamedText& label) {
    const std::string* text = text_of(sample.labels, label.name);
    return matches(label.text, text != nullptr ? *text : "", priority);
  };
  if (!matches(metric.name, sample.name, priority) || !std::ranges::all_of(metric.labels, has)) {
    return std::nullopt;
  }
  if (!priority) {
    const std::string* text = text_of(sample.labels, plan.labels.priority);
    priority = text != nullptr ? parse_priority(*text) : kWholePort;
  }
  const std::string* port = text_of(sample.labels, plan.labels.port);
  const long double value = std::round(sample.value * metric.scale);
  if (port == nullptr || !priority || std::isnan(value) || value < 0 || value >= 0x1p64L) {
    return std::nullopt;
  }
  const std::string* label = text_of(sample.labels, plan.labels.device);
  const PortId place{true, label != nullptr ? *label : plan.name, *port};
  const std::string* peer = text_of(plan.peers, place.text());
  peer = peer != nullptr ? peer : text_of(plan.peers, *port);
  peer = peer != nullptr ? peer : text_of(sample.labels, plan.labels.peer);
  return Reading{.id = {place, metric.meaning, *priority},
                 .name = std::string(sample.name),
                 .peer = peer != nullptr ? *peer : "",
                 .value = static_cast<std::uint64_t>(value)};
}

}  // namespace

std::vector<std::string> metric_keys() {
  std::vector<std::string> names;
  std::ranges::transform(all_keys(), std::back_inserter(names), &Key::name);
  return names;
}

Metric parse_metric(std::string_view key, std::string_view selector) {
  const std::vector<Key> keys = all_keys();
  const auto known = std::ranges::find(keys, key, &Key::name);
  SeriesReader reader(selector);
  const std::string_view name = reader.take_name();
  auto labels = reader.take_labels();
  if (known == keys.end() || name.empty() || !labels || !reader.rest().empty()) {
    fail(R"({} is not a metric; write its name, as in 'pfc_frames_total{{direction="rx"}}')",
         quote(selector));
  }
  return {known->meaning, std::string(name), std::move(*labels), known->scale};
}

std::vector<Metric> default_metrics() {
  std::vector<Metric> metrics;
  for (const auto& [name, meaning, scale] : all_keys()) {
    metrics.push_back(
        {meaning, fmt::format("switch_{}{}", name, is_gauge(meaning) ? "" : "_total"), {}, scale});
  }
  return metrics;
}

std::vector<Reading> read_exposition(std::string_view text, const SwitchPlan& plan) {
  // Otherwise the last number may be only the start of one.
  if (!text.ends_with('\n') && !text.ends_with("# EOF") && !text.empty()) {
    fail(
        "its answer ends in the middle of a line; check that the URL serves Prometheus' text "
        "format");
  }
  std::map<CounterId, Reading> sums;
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty() || trim(line).starts_with('#')) {
      continue;
    }
    const auto sample = parse_sample(line);
    if (!sample) {
      fail("line {} of its answer is no metric; check that the URL serves Prometheus' text format",
           number);
    }
    for (const Metric& metric : plan.metrics) {
      if (const auto reading = reading_of(*sample, metric, plan)) {
        const auto [sum, first] = sums.try_emplace(reading->id, *reading);
        sum->second.value += !first && sum->second.name == reading->name ? reading->value : 0;
      }
    }
  }
  if (sums.empty()) {
    fail("its answer has no metric of [switch.counters] with the label {}; compare the names",
         quote(plan.labels.port));
  }
  std::vector<Reading> readings;
  readings.reserve(sums.size());
  for (auto& [id, reading] : sums) {
    readings.push_back(std::move(reading));
  }
  return readings;
}

}  // namespace crosstalk::counters
