#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fabric/context.h"
#include "analysis/format/quantity.h"

// The measured values of one workload. metrics_of() computes them, and the JSON, the tables and the
// checks all read the result, so they cannot disagree. metric_table.h declares which metrics exist.

namespace crosstalk::analysis {

// One value, or the reason why it is absent.
struct Metric {
  // The type of the value in JSON. A slowdown is an object that also holds the interval.
  enum class Kind : std::uint8_t { real, count, flag, slowdown };
  // How the true value relates to this one. It is inexact if samples did not finish, or if a
  // counter has a gap.
  enum class Bound : std::uint8_t { exact, at_least, at_most };

  std::optional<double> value;
  Kind kind = Kind::real;
  Bound bound = Bound::exact;
  std::optional<Interval> interval;
  // Why the value or a slowdown's interval is missing, or why the value is only a bound.
  std::string reason;
  Unit unit = Unit::number;
  // In the result of a check, the limit that the value was compared with.
  std::optional<double> limit;
};

// The name in JSON and CSV. It is empty for an exact value.
constexpr std::string_view name_of(Metric::Bound bound) {
  constexpr std::array kNames{"", "at_least", "at_most"};
  return kNames.at(static_cast<std::size_t>(bound));
}

// What a metric measures. Code that treats metrics differently reads this, never their paths.
struct MetricInfo {
  enum class Role : std::uint8_t {
    fact,      // A setting or a count that does not depend on the hosts' speed or on other load.
    rate,      // Higher is better, and a faster host could raise it.
    time,      // Lower is better, and a faster host could lower it.
    slowdown,  // A comparison of the phases together with the phases alone.
    counter,   // A count from NICs or switch ports.
  };

  Role role = Role::fact;
  std::optional<PhaseKind> phase;        // Unset unless it comes from one kind of phase.
  const Statistic* statistic = nullptr;  // Set if it is a statistic of the workload's samples.
  bool needs_burst_times = false;        // It splits the samples by the shuffles' bursts.
  bool needs_gaps = false;               // It needs idle time between two bursts.
  std::string path_alone;                // The same metric with no other load, if there is one.
  std::optional<double> value_alone;     // Its value with no other load, if that is a constant.
  // It is a share of a ceiling that the workload could not reach on any fabric.
  bool has_unattainable_ceiling = false;
  // Other workloads ran at the same time, but they were not meant to interfere with this one.
  bool is_independent_of_others = false;

  // Whether the metric is valid only if the other workloads delivered their load.
  bool depends_on_others() const {
    return role == Role::slowdown ||
           (role != Role::fact && phase == PhaseKind::together && !is_independent_of_others);
  }
};

// A workload's metrics by path, such as "together.time_us.p99", in the order of the output.
class Metrics {
 public:
  struct Entry {
    std::string path;
    Metric metric;
    MetricInfo info;
  };

  const std::vector<Entry>& entries() const { return entries_; }
  // entry() and find() return null if the workload has no such metric, and at() throws.
  const Entry* entry(std::string_view path) const;
  const Metric* find(std::string_view path) const;
  const Metric& at(std::string_view path) const;

 private:
  friend class MetricWriter;

  std::vector<Entry> entries_;
};

inline Metric absent(const std::string& reason, Metric::Kind kind = Metric::Kind::real) {
  return {.kind = kind, .reason = reason};
}
Metric count_metric(std::integral auto count) { return {real(count), Metric::Kind::count}; }
Metric scaled(Metric metric, double factor);
// Returns an absent metric whose reason is that `count` samples are too few for the statistic.
Metric too_few(const Statistic& statistic, std::int64_t count);

struct CheckedSums {
  Metric verified;  // The number of iterations that every rank checked.
  Metric wrong;     // The number of wrong elements. It is absent if nothing was checked.
};
CheckedSums checked_sums(const WorkloadPlan& collective, const WorkloadSeries& series);

// Computes all metrics of the workload at `index` in the plan.
Metrics metrics_of(const AnalysisContext& context, std::size_t index);

}  // namespace crosstalk::analysis
