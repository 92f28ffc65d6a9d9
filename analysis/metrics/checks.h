#pragma once

#include <string>
#include <string_view>

#include "analysis/metrics/metrics.h"

namespace crosstalk::analysis {

enum class Verdict : std::uint8_t {
  none,
  pass,
  inconclusive,
  fail
};  // Each outranks those before.

std::string_view name_of(Verdict verdict);

enum class Relation : std::uint8_t { below, at_most, equal, at_least, above };

// "training.slowdown.p99 <= 1.15".
struct Check {
  std::size_t workload = 0;
  std::string path;
  Relation relation = Relation::at_most;
  double limit = 0;
  MetricInfo info;  // What the path names.
};

struct Judgement {
  Verdict verdict = Verdict::none;
  std::string reason;      // Why it is inconclusive.
  bool straddles = false;  // The limit lies within the interval, so more rounds might decide it.
};

// Throws unless `text` names a figure that a run of `plan` will have.
Check parse_check(std::string_view text, const Plan& plan);

// Passes only if every value that the figure allows satisfies the check, and fails only if none
// does.
Judgement judge(const Check& check, const Metric& metric);

}  // namespace crosstalk::analysis
