#include "analysis/metrics/checks.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "analysis/metrics/metric_definition.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Operator {
  std::string_view text;
  Relation relation;
};
// Two-character operators come first, so that "<=" is not read as "<".
constexpr std::array kOperators{Operator{"<=", Relation::at_most},
                                Operator{">=", Relation::at_least}, Operator{"==", Relation::equal},
                                Operator{"<", Relation::below}, Operator{">", Relation::above}};

double parse_limit(std::string_view text) {
  if (text == "true" || text == "false") {
    return text == "true" ? 1 : 0;
  }
  double limit = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), limit);
  if (error != std::errc{} || rest != text.end() || !std::isfinite(limit)) {
    fail(
        "{} is not a plain number; the unit is in the metric's name, and shares are fractions of 1",
        quote(text));
  }
  return limit;
}

std::size_t find_workload(std::string_view name, const Plan& plan) {
  std::vector<std::string> names;
  for (const WorkloadPlan& workload : plan.workloads) {
    if (workload.name == name) {
      return names.size();
    }
    names.push_back(workload.name);
  }
  fail("there is no workload {}; {}", quote(name), suggest(name, names));
}

MetricInfo require_metric(const std::string& path, std::size_t index, const Plan& plan) {
  const WorkloadPlan& workload = plan.workloads[index];
  const std::vector<DeclaredMetric> declared = declared_metrics(plan, workload);
  // Until the agents have reported their NICs, any rail may exist.
  const bool any_rail_allowed = workload.every_nic && path.starts_with("rails.");
  const std::size_t after_rail = std::min(path.find('.', path.find('.') + 1), path.size());
  const std::string wanted = any_rail_allowed ? "rails.0" + path.substr(after_rail) : path;
  if (const auto found = std::ranges::find(declared, wanted, &DeclaredMetric::path);
      found != declared.end()) {
    return found->info;
  }
  if (plan.workloads.size() == 1 &&
      (path.starts_with("slowdown") || path == "mfu_lost" || path.starts_with("together"))) {
    fail(
        "with one workload nothing runs together, so there is no {}; add a workload, or check a "
        "metric under {}.alone",
        quote(path), workload.name);
  }
  // Suggest from the metrics that share the longest prefix of whole names with the path.
  std::vector<std::string> paths;
  for (auto prefix = path.size(); paths.empty(); prefix = prefix > 0 ? prefix - 1 : 0) {
    const bool whole_name = prefix == 0 || prefix == path.size() || path[prefix] == '.';
    for (const DeclaredMetric& entry : declared) {
      if (whole_name && entry.path.starts_with(path.substr(0, prefix))) {
        paths.push_back(entry.path);
      }
    }
  }
  fail("{} has no metric {}; {}", workload.name, quote(path), suggest(path, paths));
}

bool holds(double value, const Check& check) {
  switch (check.relation) {
    case Relation::below:
      return value < check.limit;
    case Relation::at_most:
      return value <= check.limit;
    case Relation::at_least:
      return value >= check.limit;
    case Relation::above:
      return value > check.limit;
    case Relation::equal:
      break;
  }
  return value == check.limit;
}

}  // namespace

Check parse_check(std::string_view text, const Plan& plan) {
  const auto* found = std::ranges::find_if(kOperators, [&](const Operator& each) {
    return text.find(each.text) != std::string_view::npos;
  });
  if (found == kOperators.end()) {
    fail(
        "a check is a metric, one of <= < == > >=, and a number: \"training.slowdown.p99 <= "
        "1.15\"");
  }
  const std::size_t at = text.find(found->text);
  const std::string_view subject = trim(text.substr(0, at));
  const std::size_t dot = std::min(subject.find('.'), subject.size());
  std::string_view path = subject.substr(std::min(dot + 1, subject.size()));
  // Accept a slowdown's path as the JSON spells it. The check still uses the interval.
  if (path.ends_with(".value")) {
    path = path.substr(0, path.rfind('.'));
  }

  Check check{.workload = find_workload(subject.substr(0, dot), plan),
              .path = std::string(path),
              .relation = found->relation};
  check.info = require_metric(check.path, check.workload, plan);
  check.limit = parse_limit(trim(text.substr(at + found->text.size())));
  return check;
}

Metric with_limit(Metric metric, const Check& check) {
  metric.limit = check.limit;
  return metric;
}

Judgement judge(const Check& check, const Metric& metric) {
  if (!metric.value || (metric.kind == Metric::Kind::slowdown && !metric.interval)) {
    return {Verdict::inconclusive, metric.reason};
  }
  Interval possible = metric.interval.value_or(Interval{*metric.value, *metric.value});
  if (metric.bound == Metric::Bound::at_least) {
    possible.high = kInfinity;
  } else if (metric.bound == Metric::Bound::at_most) {
    possible.low = -kInfinity;
  }
  const double nearest = std::clamp(check.limit, possible.low, possible.high);
  const std::array candidates{possible.low, nearest, possible.high};
  const auto satisfies = [&](double value) { return holds(value, check); };
  if (std::ranges::none_of(candidates, satisfies)) {
    return {Verdict::fail};
  }
  if (metric.bound != Metric::Bound::exact) {
    const bool explained = !metric.reason.empty();
    return {Verdict::inconclusive,
            fmt::format("{}, so the value is only a bound",
                        explained ? metric.reason : "samples did not finish, or fell behind")};
  }
  if (!std::ranges::all_of(candidates, satisfies)) {
    return {Verdict::inconclusive,
            "the 95% interval straddles the limit; more rounds would narrow it", true};
  }
  return {Verdict::pass};
}

}  // namespace crosstalk::analysis
