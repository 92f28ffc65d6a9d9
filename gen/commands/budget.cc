#include "gen/commands/budget.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <span>

#include "analysis/store/timestamps.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/load_scaling.h"
#include "gen/commands/plan_text.h"
#include "gen/commands/run.h"
#include "gen/controller/agents.h"
#include "gen/scenario/command.h"
#include "gen/scenario/overrides.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::controller {
namespace {

using analysis::BudgetSearch;
using analysis::RunState;

// Runs the trials that BudgetSearch asks for.
class TrialRunner {
 public:
  TrialRunner(const BudgetOptions& options, const Plan& plan, const protocol::Access& access,
              const RunFolder& folder)
      : options_(options),
        workload_(plan.workloads[options.varied]),
        access_(access),
        folder_(folder),
        budget_{plan.name, workload_.name, is_emulated(plan),
                workload_.ceiling.value_or(BitRate{})},
        search_(budget_.share_of(scenario::max_load(workload_)), options.resolution,
                std::max<std::uint32_t>(plan.timing.rounds, analysis::kMinRoundsForInterval)) {
    budget_.started_at = analysis::utc_timestamp();
    budget_.senders = sender_count(workload_);
    std::ranges::transform(plan.hosts, std::back_inserter(budget_.hosts), &Host::name);
  }

  analysis::Budget search() {
    const RunOutcome outcome = outcome_of([&] {
      while (const auto attempt = search_.next()) {
        if (!run_trial(*attempt)) {
          return;
        }
      }
      analysis::conclude_budget(search_, budget_);
    });
    if (outcome.state != RunState::complete) {
      record_early_end(outcome);
    }
    return budget_;
  }

 private:
  void record_early_end(const RunOutcome& outcome) {
    budget_.state = outcome.state;
    budget_.reason = outcome.reason;
  }

  scenario::Input input_for(const BudgetSearch::Attempt& attempt,
                            std::span<const std::string> load_overrides) const {
    scenario::Input input = options_.input;
    for (const std::string& assignment : load_overrides) {
      scenario::replace_override(input.overrides, assignment);
    }
    scenario::replace_override(input.overrides, fmt::format("plan.rounds={}", attempt.rounds));
    if (attempt.confirms) {
      // Another seed gives the confirming run other paths and another order of phases.
      scenario::replace_override(
          input.overrides, fmt::format("seed={}", options_.plan.seed ^ budget_.trials.size()));
    }
    return input;
  }

  // Runs one trial, and returns whether the search should continue.
  bool run_trial(const BudgetSearch::Attempt& attempt) {
    throw_if_interrupted();
    const BitRate rate{attempt.share * budget_.ceiling.per_second};
    const auto load_overrides = scenario::overrides_for(workload_, options_.plan.timing, rate);
    const scenario::Input input = input_for(attempt, load_overrides);
    const std::size_t number = budget_.trials.size() + 1;
    std::cerr << fmt::format("Run {}: {} at {}, for {}{}\n", number, workload_.name,
                             format_rate(rate), count_of(attempt.rounds, "round"),
                             attempt.confirms ? ", to confirm it" : "");
    RunFolder trial_folder = folder_.trial(number);
    const RunOutcome outcome = run({.scenario = scenario::redact_document(input.text),
                                    .overrides = scenario::redact_overrides(input.overrides),
                                    .plan = scenario::resolve(input),
                                    .command = scenario::command_for("run", input)},
                                   access_, trial_folder, {.print_details = false});
    const analysis::Summary summary = trial_folder.write_results();
    if (outcome.state != RunState::complete) {
      record_early_end(outcome);
      return false;
    }
    analysis::BudgetTrial& trial =
        budget_.trials.emplace_back(analysis::read_trial(summary, options_.varied));
    trial.attempt = attempt;
    trial.folder = trial_folder.path();
    trial.overrides = load_overrides;
    std::cerr << fmt::format("Run {}: {}\n", number, name_of(trial.verdict));
    if (const auto reason = analysis::why_no_load_can_pass(summary, options_.varied)) {
      budget_.verdict = analysis::Verdict::fail;
      budget_.reason = *reason;
      return false;
    }
    search_.record(trial.outcome());
    return true;
  }

  const BudgetOptions& options_;
  const WorkloadPlan& workload_;
  const protocol::Access& access_;
  const RunFolder& folder_;
  analysis::Budget budget_;
  BudgetSearch search_;
};

}  // namespace

analysis::Budget find_budget(const BudgetOptions& options, const protocol::Access& access,
                             RunFolder& folder) {
  const Plan plan = plan_after_preflight(options.plan, access);
  const WorkloadPlan& workload = plan.workloads[options.varied];
  if (!workload.ceiling) {
    fail(
        "{}: a budget is a share of the links, and a port does not report its speed; give the "
        "agent --link-rate, or set link_rate in [host.all]",
        workload.name);
  }
  folder.create_empty();
  std::cerr << plan_to_text(plan)
            << fmt::format(
                   "The search takes about 7 such runs, some with twice the rounds, with "
                   "{} at up to {}\n",
                   workload.name, format_rate(scenario::max_load(workload)));
  return TrialRunner(options, plan, access, folder).search();
}

}  // namespace crosstalk::controller
