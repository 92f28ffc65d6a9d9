#pragma once

#include <string>
#include <string_view>

#include "analysis/metrics/metrics.h"
#include "core/util/enum_names.h"

// Parses the checks of a scenario, and judges each against the metric that it names.

namespace crosstalk::analysis {

// When verdicts are combined, the later enumerator wins.
CROSSTALK_NAMED_ENUM(Verdict, none, pass, inconclusive, fail)

enum class Relation : std::uint8_t { below, at_most, equal, at_least, above };

// A parsed check, such as "training.slowdown.p99 <= 1.15".
struct Check {
  std::size_t workload = 0;
  std::string path;
  Relation relation = Relation::at_most;
  double limit = 0;
  MetricInfo info;  // Describes the metric at `path`.
};

struct Judgement {
  Verdict verdict = Verdict::none;
  std::string reason;      // Why it is inconclusive.
  bool straddles = false;  // The limit lies within the interval, so more rounds might decide it.
};

// Throws unless `text` names a metric that a run of `plan` will have.
Check parse_check(std::string_view text, const Plan& plan);

// A check passes only if every value within the metric's interval and bound satisfies it, and fails
// only if none does.
Judgement judge(const Check& check, const Metric& metric);

// Returns the metric with the check's limit attached, so that reports can show both.
Metric with_limit(Metric metric, const Check& check);

}  // namespace crosstalk::analysis
