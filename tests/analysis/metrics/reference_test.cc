// Generates docs/summary.schema.json and docs/reference/metrics.md from the metric table, and
// checks that the committed files are current.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <map>
#include <string>

#include "analysis/findings/finding_codes.h"
#include "analysis/metrics/metric_table.h"
#include "core/util/text.h"
#include "support/generated_file.h"

namespace crosstalk::analysis::metric_reference {
namespace {

using Schema = nlohmann::ordered_json;

Schema value_schema(const MetricDefinition& metric) {
  Schema schema;
  switch (metric.kind()) {
    case Metric::Kind::real:
      schema["$ref"] = "#/$defs/figure";
      break;
    case Metric::Kind::count:
      schema["$ref"] = "#/$defs/count";
      break;
    case Metric::Kind::flag:
      schema["type"] = Schema::array({"boolean", "null"});
      break;
    case Metric::Kind::slowdown:
      schema["$ref"] = "#/$defs/ratio";
      break;
  }
  schema["description"] = metric.help;
  return schema;
}

// Whether every workload that has the object `group`, such as "time_us.", also has the metric.
bool is_always_in(const MetricDefinition& metric, std::string_view group) {
  if (group.empty()) {
    return metric.applies_to == AppliesTo::all && !metric.needs_several_workloads();
  }
  if (metric.role == MetricInfo::Role::counter) {
    return false;  // The set of counters is open, so the schema requires none of them.
  }
  return metric.applies_to == AppliesTo::all ||
         std::ranges::all_of(kMetricTable, [&](const MetricDefinition& other) {
           return !other.path.starts_with(group) || other.applies_to == metric.applies_to;
         });
}

// Adds the metric to an object's schema, with a nested object for each dot in its path.
void add_to_schema(const MetricDefinition& metric, Schema& object) {
  Schema* parent = &object;
  std::string group;
  for (const std::string_view part : split(metric.path, '.')) {
    const std::string name(part);
    parent->emplace("type", "object");
    if (is_always_in(metric, group)) {
      Schema& required = (*parent)["required"];
      if (std::find(required.begin(), required.end(), Schema(name)) == required.end()) {
        required.push_back(name);
      }
    }
    parent = &(*parent)["properties"][name];
    group += name + ".";
  }
  *parent = value_schema(metric);
}

// The base file describes all fields other than the metrics and the finding codes.
std::string summary_schema() {
  std::ifstream base(std::string(CROSSTALK_SOURCE_DIR) +
                     "/analysis/report/export/summary_schema_base.json");
  Schema schema = Schema::parse(base);
  schema["$comment"] = "scripts/update-docs generates this file.";
  for (const MetricDefinition& metric : kMetricTable) {
    add_to_schema(metric, schema["$defs"][metric.is_per_phase() ? "condition" : "workload"]);
    if (metric.is_per_rail()) {
      add_to_schema(metric, schema["$defs"][metric.is_per_phase() ? "rail_condition" : "rail"]);
    }
  }
  Schema& code = schema["properties"]["findings"]["items"]["properties"]["code"];
  for (const FindingInfo& finding : kFindings) {
    code["enum"].push_back(finding.name);
  }
  return schema.dump(2) + "\n";
}

std::string_view workloads_text(AppliesTo applies_to) {
  switch (applies_to) {
    case AppliesTo::all:
      break;
    case AppliesTo::collective:
      return "collective";
    case AppliesTo::rdma_collective:
      return "RDMA collective";
    case AppliesTo::training_step:
      return "training step";
    case AppliesTo::job:
      return "job";
    case AppliesTo::beside_rare_bursts:
      return "collective or probe beside a rare burst";
    case AppliesTo::shuffle:
      return "shuffle";
    case AppliesTo::staged_shuffle:
      return "shuffle with `staging`";
    case AppliesTo::ingest:
      return "ingest";
    case AppliesTo::collective_or_shuffle:
      return "collective, shuffle";
    case AppliesTo::rdma:
      return "RDMA";
    case AppliesTo::tcp:
      return "TCP";
    case AppliesTo::beside_shuffle:
      return "collective or probe beside a shuffle";
  }
  return "all";
}

std::string_view unit_text(Unit unit) {
  static const std::map<Unit, std::string_view> texts{{Unit::micros, "µs"},
                                                      {Unit::gigabits, "Gb/s"},
                                                      {Unit::gigabytes, "GB/s"},
                                                      {Unit::flag, "true or false"}};
  return texts.contains(unit) ? texts.at(unit) : name_of(unit);
}

std::string table_of(bool (*selects)(const MetricDefinition&)) {
  constexpr std::array kBetter{"", "higher", "lower"};
  std::string table =
      "| Metric | Unit | Better | Workloads | Meaning |\n"
      "|---|---|---|---|---|\n";
  for (const MetricDefinition& metric : kMetricTable) {
    if (selects(metric)) {
      table += fmt::format("| `{}`{} | {} | {} | {} | {} |\n", metric.path,
                           metric.is_per_rail() ? " †" : "", unit_text(metric.unit),
                           kBetter.at(static_cast<std::size_t>(metric.better)),
                           workloads_text(metric.applies_to), metric.help);
    }
  }
  return table;
}

bool is_counter(const MetricDefinition& metric) { return metric.role == MetricInfo::Role::counter; }

std::string compared_metrics() {
  std::string list;
  for (const MetricDefinition& metric : kMetricTable) {
    if (!metric.options.compared_as.empty()) {
      list += fmt::format("- `{}`\n", metric.path);
    }
  }
  return list;
}

constexpr std::string_view kPage = R"(# Metrics

`scripts/update-docs` generates this page from `analysis/metrics/metric_table.h`.

Each workload in [`summary.json`](results.md) has the metrics below, and a check can name any of them
after the workload's name:

```toml
checks = [
  "training.slowdown.p99 <= 1.15",
  "training.alone.time_us.mean <= 50000",
  "training.together.counters.paused_share <= 0.01",
]
```

- A check's limit is a plain number in the metric's unit, or `true` or `false`. A share is a fraction of 1.
- A sample is one iteration of a collective, one burst of a shuffle, or one ping of a probe.
- An ingest workload has a shuffle's metrics, and a [training step](workloads.md) has a collective's.
- A metric that was not measured is `null`, and the workload's `reasons` says why. Its `bounds` lists
  the metrics that are only `at_least` or `at_most` their value.
- A collective that runs one ring on each [rail](paths.md) also has the metrics marked † for each rail, as
  in `rails.0.alone.busbw_GBps`.

## The workload as a whole

{}
## Alone and together

These metrics are under `alone` and, if the run has several workloads, under `together`. Each pools
all rounds. Percentiles are by nearest rank.

{}
## Counters

These metrics are also under `alone` and `together`. [Counters](counters.md) explains how they are read,
and when one is only a lower bound.

{}
- Counts include the warm-up and the drain.
- Where a NIC and its switch port count the same pauses, the larger count is used.
- A port counts all its traffic, so workloads that share a port and a priority share these counts.
- Pauses, marks and discards are those of the workload's `priority`. If that is unknown, a value above
  zero is only an upper bound.

## Interference

These metrics exist only if the run has several workloads. In JSON, each slowdown and `mfu_lost` has a
`value`, and the `low` and `high` ends of its 95% interval.

{}
## Comparisons

`crosstalk compare` tests these metrics for a change between two runs:

{})";

std::string metrics_page() {
  return fmt::format(
      kPage,
      table_of([](const MetricDefinition& each) { return each.scope == MetricScope::workload; }),
      table_of(
          [](const MetricDefinition& each) { return each.is_per_phase() && !is_counter(each); }),
      table_of(
          [](const MetricDefinition& each) { return each.is_per_phase() && is_counter(each); }),
      table_of([](const MetricDefinition& each) { return each.needs_several_workloads(); }),
      compared_metrics());
}

TEST(Reference, SummarySchemaIsCurrent) {
  test::expect_file_is_current("docs/summary.schema.json", summary_schema());
}

TEST(Reference, MetricsPageIsCurrent) {
  test::expect_file_is_current("docs/reference/metrics.md", metrics_page());
}

}  // namespace
}  // namespace crosstalk::analysis::metric_reference
