#include "gen/counters/switch_metrics.h"

#include <algorithm>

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
      keys.push_back({stem + "_bytes", counter_kind, 8});
    }
  }
  return keys;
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

}  // namespace crosstalk::counters
