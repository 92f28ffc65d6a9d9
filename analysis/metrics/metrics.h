#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fabric/context.h"

namespace crosstalk::analysis {

// One number of a summary, or the reason why there is none.
struct Metric {
  enum class Kind : std::uint8_t { real, count, flag, slowdown };
  // How the truth lies to the value, where samples did not finish or a counter has a gap.
  enum class Bound : std::uint8_t { exact, at_least, at_most };

  std::optional<double> value;
  Kind kind = Kind::real;
  Bound bound = Bound::exact;
  std::optional<Interval> interval;
  std::string
      reason;  // Why the value, or a slowdown's interval, is missing; or a counter is a bound.
};

// What a figure measures. Code that treats figures differently reads this, never their paths.
struct MetricInfo {
  enum class Role : std::uint8_t {
    fact,      // A setting or a count, which says nothing about how well the fabric did.
    rate,      // Higher is better, and a faster host could raise it.
    time,      // Lower is better, and a faster host could lower it.
    slowdown,  // It compares the phases together with those alone.
    counter,   // What the ports counted.
  };

  Role role = Role::fact;
  std::optional<PhaseKind> phase;         // Unset if it is not from one kind of phase.
  const Statistic* statistic = nullptr;   // Set if it is a statistic of the workload's samples.
  bool needs_burst_times = false;         // It divides the samples by the shuffles' bursts.
  bool needs_gaps = false;                // It is about the time between two bursts.
  std::string path_alone;                 // The same figure with no other load, if there is one.
  std::optional<double> value_alone;      // Or its value with no other load, if that is a constant.
  bool has_unattainable_ceiling = false;  // It is a share that no fabric could raise to 1.
  bool stands_alone = false;  // Other workloads ran at the same time, but not as its load.

  // Whether it is only as good as the load that the other workloads applied.
  bool depends_on_others() const {
    return role == Role::slowdown ||
           (role != Role::fact && phase == PhaseKind::together && !stands_alone);
  }
};

// A workload's figures by path, such as "together.time_us.p99". The JSON, the table and the checks
// all read these, so they cannot disagree.
class Metrics {
 public:
  struct Entry {
    std::string path;
    Metric metric;
    MetricInfo info;
  };

  void add(std::string path, Metric metric, MetricInfo info = {}) {
    entries_.push_back({std::move(path), std::move(metric), std::move(info)});
  }
  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* entry(std::string_view path) const;
  const Metric* find(std::string_view path) const;
  const Metric& at(std::string_view path) const;

 private:
  std::vector<Entry> entries_;
};

inline Metric absent(const std::string& reason, Metric::Kind kind = Metric::Kind::real) {
  return {.kind = kind, .reason = reason};
}
// An absent figure, for a statistic that has only `count` samples.
Metric too_few(const Statistic& statistic, std::int64_t count);

struct CheckedSums {
  Metric verified;  // Iterations that every rank checked.
  Metric wrong;     // Elements. Absent if none was checked.
};
CheckedSums checked_sums(const WorkloadPlan& collective, const WorkloadSeries& series);

// The paths depend on the plan alone, so empty evidence gives those that a check may name.
Metrics metrics_of(const AnalysisContext& context, std::size_t index);

}  // namespace crosstalk::analysis
