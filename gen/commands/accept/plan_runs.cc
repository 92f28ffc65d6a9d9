#include "gen/commands/accept/plan_runs.h"

#include <algorithm>
#include <memory>

#include "analysis/report/export/summary_json.h"
#include "analysis/report/html/pages.h"
#include "core/util/error.h"
#include "gen/commands/accept/run_plan.h"
#include "gen/controller/agents.h"

namespace crosstalk::accept {
namespace {

using analysis::RunState;

bool has_same_ranks(const Plan& stored, const Plan& wanted) {
  const auto names_in = [](const Plan& plan) {
    return [&plan](const WorkloadPlan& workload) { return rank_names(plan, workload); };
  };
  return std::ranges::equal(stored.workloads, wanted.workloads, {}, names_in(stored),
                            names_in(wanted));
}

struct SummarizedRun {
  explicit SummarizedRun(const std::string& database)
      : stored(database), summary(analysis::summarize(stored)) {}

  analysis::StoredRun stored;
  analysis::Summary summary;
};

// A controller that was killed may have left an unreadable database.
std::unique_ptr<SummarizedRun> summarize_if_readable(const controller::RunFolder& folder,
                                                     bool is_new) {
  try {
    return std::make_unique<SummarizedRun>(folder.database());
  } catch (const Error&) {
    if (is_new) {
      throw;
    }
    return nullptr;
  }
}

void write_reports(const controller::RunFolder& folder, const SummarizedRun& run,
                   std::span<const GroupResult> results) {
  std::vector<analysis::TestResult> judged;
  std::ranges::transform(results, std::back_inserter(judged), &GroupResult::outcome);
  folder.write(controller::kSummaryName, analysis::summary_to_json(run.summary));
  folder.write(controller::kPageName, analysis::page_of(run.stored, run.summary, judged));
}

}  // namespace

std::vector<GroupResult> PlanRuns::measure(const TestRun& run,
                                           std::optional<double> latency_limit_us) {
  const Plan plan = plan_of(setup_, run);
  bool broke_before = false;
  for (int attempt = 1;; ++attempt) {
    const std::string name = name_of_try(run.name, attempt);
    controller::RunFolder folder = folder_.part(name);
    controller::throw_if_interrupted();
    const bool is_new = !folder.holds_run();
    const controller::RunOutcome outcome =
        is_new ? controller::run({.plan = plan}, access_, folder, {false, metrics_},
                                 controller::FindSwitchPorts::never)
               : controller::RunOutcome{};
    if (const auto found = summarize_if_readable(folder, is_new)) {
      const analysis::Summary& summary = found->summary;
      if (observed_.insert(name).second) {
        observer_(run, name, summary, is_new);
      }
      if (summary.complete() && has_same_ranks(summary.run.plan, plan)) {
        std::vector<GroupResult> results = judge_run(setup_, run, summary, latency_limit_us);
        for (GroupResult& result : results) {
          result.outcome.run = name;
        }
        write_reports(folder, *found, results);
        return results;
      }
      if (is_new) {
        write_reports(folder, *found, {});
      }
    }
    if (outcome.state == RunState::interrupted) {
      throw controller::Interrupted();
    }
    if (outcome.state == RunState::broken && std::exchange(broke_before, true)) {
      fail("the run {} broke twice: {}", run.name, outcome.reason);
    }
  }
}

}  // namespace crosstalk::accept
