#include "analysis/report/export/open_metrics.h"

#include <fmt/core.h>

#include <cmath>

#include "analysis/format/utf8.h"
#include "analysis/store/timestamps.h"
#include "analysis/studies/accept/link_coverage.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr MetricFamily kVerdictFamily{"crosstalk_verdict",
                                      "1 for the verdict that the run has, and 0 for the others."};
constexpr MetricFamily kCompleteFamily{"crosstalk_complete",
                                       "1 if the run has finished. Until then it cannot pass."};
constexpr MetricFamily kEmulatedFamily{"crosstalk_emulated",
                                       "1 if the figures do not come from hardware."};
constexpr MetricFamily kStartFamily{"crosstalk_start_time_seconds",
                                    "When the run started, counted from 1970."};
constexpr MetricFamily kCheckFamily{
    "crosstalk_check_verdict", "1 for the verdict of a check, or of an acceptance test's stage."};
constexpr MetricFamily kCheckValueFamily{"crosstalk_check_value",
                                         "What a check measured, in the unit of its limit."};
constexpr MetricFamily kSlowdownFamily{"crosstalk_slowdown_ratio",
                                       "A workload's time together divided by its time alone."};
constexpr MetricFamily kSlowdownLowFamily{"crosstalk_slowdown_low_ratio",
                                          "The lower end of the slowdown's 95% interval."};
constexpr MetricFamily kSlowdownHighFamily{
    "crosstalk_slowdown_high_ratio",
    "The upper end of the slowdown's 95% interval. It is infinite if samples did not finish."};
constexpr MetricFamily kFindingsFamily{"crosstalk_findings",
                                       "The number of findings with this code."};
constexpr MetricFamily kNotTestedFamily{"crosstalk_not_tested",
                                        "1 for each thing that the verdict does not cover."};
constexpr MetricFamily kLinksFamily{"crosstalk_links",
                                    "The number of an acceptance test's links in this state."};

std::string labels_text(const OpenMetrics::Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += fmt::format("{}{}=\"", text.empty() ? '{' : ',', name);
    for (const char character : valid_utf8(printable(value))) {
      text += character == '"' || character == '\\' ? std::string{'\\', character}
                                                    : std::string{character};
    }
    text += '"';
  }
  return text.empty() ? text : text + '}';
}

void add_verdict_samples(OpenMetrics& metrics, const MetricFamily& family,
                         OpenMetrics::Labels labels, Verdict verdict) {
  labels.emplace_back("verdict", "");
  for (const std::string_view name : kEnumNames<Verdict>) {
    labels.back().second = name;
    metrics.sample(family, labels) = name == name_of(verdict) ? 1 : 0;
  }
}

// What runs and acceptance tests have in common.
struct ResultOutline {
  std::string_view name;
  const std::string& started_at;
  RunState state;
  bool emulated;
  Verdict verdict;
  std::span<const Finding> findings;
  const Scope& scope;
};

OpenMetrics outline_metrics(const ResultOutline& result) {
  OpenMetrics metrics;
  const OpenMetrics::Labels run{{"run", result.name}};
  add_verdict_samples(metrics, kVerdictFamily, run, result.verdict);
  metrics.sample(kCompleteFamily, run) = result.state == RunState::complete ? 1 : 0;
  metrics.sample(kEmulatedFamily, run) = result.emulated ? 1 : 0;
  metrics.sample(kStartFamily, run) = real(unix_time_of(result.started_at).count());
  for (const Finding& finding : result.findings) {
    ++metrics.sample(kFindingsFamily, {run[0], {"code", name_of(finding.code)}});
  }
  for (const NotTested& gap : result.scope.not_tested) {
    metrics.sample(kNotTestedFamily, {run[0], {"code", name_of(gap.code)}}) = 1;
  }
  return metrics;
}

void add_slowdown_samples(OpenMetrics& metrics, const OpenMetrics::Labels& labels,
                          const Metric& slowdown) {
  if (!slowdown.value) {
    return;
  }
  metrics.sample(kSlowdownFamily, labels) = *slowdown.value;
  if (slowdown.interval) {
    metrics.sample(kSlowdownLowFamily, labels) = slowdown.interval->low;
    metrics.sample(kSlowdownHighFamily, labels) = slowdown.interval->high;
  }
  if (slowdown.bound == Metric::Bound::at_least) {
    metrics.sample(kSlowdownHighFamily, labels) = HUGE_VAL;
  }
}

}  // namespace

double& OpenMetrics::sample(const MetricFamily& family, const Labels& labels) {
  return families_.try_emplace(family.name, Samples{&family})
      .first->second.by_labels[labels_text(labels)];
}

void OpenMetrics::erase(const MetricFamily& family, const Labels& labels) {
  if (const auto found = families_.find(family.name); found != families_.end()) {
    found->second.by_labels.erase(labels_text(labels));
  }
}

std::string OpenMetrics::families_text() const {
  std::string text;
  for (const auto& [name, samples] : families_) {
    const bool is_counter = samples.family->is_counter;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, samples.family->help,
                        is_counter ? "counter" : "gauge");
    for (const auto& [labels, value] : samples.by_labels) {
      text += fmt::format("{}{}{} {}\n", name, is_counter ? "_total" : "", labels,
                          std::isinf(value) ? "+Inf" : fmt::format("{}", value));
    }
  }
  return text;
}

OpenMetrics result_metrics(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  OpenMetrics metrics =
      outline_metrics({plan.name, summary.run.started_at, summary.run.state, is_emulated(plan),
                       summary.verdict, summary.findings, summary.scope});
  for (const auto& [text, metric, judgement] : summary.checks) {
    const OpenMetrics::Labels labels{{"run", plan.name}, {"check", text}};
    add_verdict_samples(metrics, kCheckFamily, labels, judgement.verdict);
    if (metric.value) {
      metrics.sample(kCheckValueFamily, labels) = *metric.value;
    }
  }
  for (std::size_t index = 0; const WorkloadPlan& workload : plan.workloads) {
    const Metrics& measured = summary.workloads[index++].metrics;
    for (const char* statistic : {"mean", "p50", "p99", "in_burst"}) {
      if (const Metric* slowdown = measured.find(fmt::format("slowdown.{}", statistic))) {
        add_slowdown_samples(
            metrics, {{"run", plan.name}, {"workload", workload.name}, {"statistic", statistic}},
            *slowdown);
      }
    }
  }
  return metrics;
}

OpenMetrics result_metrics(const Acceptance& acceptance) {
  constexpr std::string_view kName = "acceptance";
  OpenMetrics metrics =
      outline_metrics({kName, acceptance.started_at, acceptance.state, acceptance.emulated,
                       acceptance.verdict(), acceptance.findings, acceptance.scope});
  for (const StageResult& stage : acceptance.stages) {
    add_verdict_samples(metrics, kCheckFamily, {{"run", kName}, {"check", stage.name}},
                        stage.verdict);
  }
  for (const LinkResult& link : acceptance.fabric.links) {
    ++metrics.sample(kLinksFamily, {{"run", kName}, {"state", state_name(link)}});
  }
  return metrics;
}

}  // namespace crosstalk::analysis
