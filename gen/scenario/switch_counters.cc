#include "gen/scenario/switch_counters.h"

#include <charconv>
#include <cmath>

#include "core/plan/dscp.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/counters/switch_metrics.h"
#include "gen/scenario/toml/key_table.h"

namespace crosstalk::scenario {
namespace {

double parse_scale(const std::string& text) {
  double scale = 0;
  const char* const last = text.data() + text.size();
  if (std::from_chars(text.data(), last, scale).ptr != last || !std::isfinite(scale) ||
      scale <= 0) {
    fail("{} is not a scale; write a positive number, such as 208 for cells of 208 bytes",
         quote(text));
  }
  return scale;
}

KeyTable metric_table_keys(std::string_view key, SwitchMetric& metric) {
  return {
      {"metric", with_text([key, &metric](const std::string& text) {
         metric = counters::parse_switch_metric(key, text);
       }),
       "The metric's name, with any labels that a sample must have.", "required"},
      {"scale", into(metric.multiplier, parse_scale),
       "The factor from the metric's unit to the key's, such as the bytes in a cell."},
      {"refresh", into(metric.refresh, duration_between(0s, 24h)),
       "How often this metric is updated.", "the endpoint's `refresh`"},
      {"bits", into(metric.bits, one_of<int>({{"32", 32}, {"64", 64}})),
       "The counter's width, at which it wraps."},
      {"priorities", with_node([&metric](const Node& table, Problems& problems) {
         metric.priorities = read_queue_priorities(table, problems);
       }),
       "The priorities of this metric's queues.", "the endpoint's `priorities`"},
  };
}

}  // namespace

std::vector<QueuePriority> read_queue_priorities(const Node& table, Problems& problems) {
  std::vector<QueuePriority> priorities;
  Section section(table, "[switch.priorities]", problems);
  for (const Node& queue : table.children) {
    section.read(queue.key, [&](const std::string& text) {
      priorities.push_back({queue.key, between(0, kPriorityCount - 1)(text)});
    });
  }
  return priorities;
}

std::vector<SwitchMetric> read_switch_metrics(const Node& table, Problems& problems) {
  std::vector<SwitchMetric> metrics;
  Section section(table, "[switch.counters]", problems);
  for (const std::string& key : counters::switch_metric_keys()) {
    const Node* value = section.node(key);
    for (const Node& item : value != nullptr ? value->items() : std::span<const Node>{}) {
      SwitchMetric& metric = metrics.emplace_back();
      if (item.kind == Node::Kind::table) {
        Section details(item, "the metric of " + key, problems);
        read_keys(details, metric_table_keys(key, metric));
        details.require("metric", R"("queue_bytes_total")");
        details.reject_unknown_keys();
      } else {
        problems.attempt(item.place, key,
                         [&] { metric = counters::parse_switch_metric(key, item.text); });
      }
    }
  }
  section.reject_unknown_keys();
  return metrics;
}

std::string switch_metric_reference() {
  SwitchMetric metric;
  return markdown_table(metric_table_keys("", metric));
}

}  // namespace crosstalk::scenario
