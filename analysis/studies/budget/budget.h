#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/report/text/run_text.h"
#include "analysis/studies/budget/budget_search.h"

// The results of `crosstalk budget`, and their text. A budget is the highest rate of one shuffle or
// ingest at which a scenario's checks still pass. The command runs each load that `BudgetSearch`
// proposes, records it with `read_trial`, and finally calls `conclude_budget`.

namespace crosstalk::analysis {

// How much the varied load slowed one of the other workloads.
struct WorkloadSlowdown {
  std::string workload;
  Metric mean;
  Metric p99;
};

// One run at one load. Rates are summed over the senders.
struct BudgetTrial {
  BudgetSearch::Attempt attempt;
  std::string folder;
  std::vector<std::string> overrides;  // The --set values that produce this load.
  BitRate offered;
  BitRate delivered_alone;
  BitRate delivered;  // The goodput beside the other workloads.
  std::vector<WorkloadSlowdown> slowed;
  std::vector<CheckResult> checks;
  Verdict verdict = Verdict::none;
  std::string reason;  // Why the trial did not pass.
  Scope scope;

  BudgetSearch::Outcome outcome() const;
};

struct Budget {
  std::string name;
  std::string workload;  // The workload whose rate is varied.
  bool emulated = false;
  BitRate ceiling;
  std::vector<BudgetTrial> trials;  // In the order in which they ran.

  std::optional<BitRate> rate;   // The budget, which the last trial confirmed.
  std::optional<BitRate> limit;  // The lowest offered load at which the checks did not pass.
  Verdict verdict = Verdict::inconclusive;  // `fail` if it is certain that no load passes.
  RunState state = RunState::complete;
  std::string reason;  // Why there is no rate.
  std::vector<std::string> notes;

  std::string started_at;
  std::vector<std::string> hosts;
  std::uint32_t senders = 1;

  // The scope of the run that confirmed the budget. Empty if there is no budget.
  Scope scope() const { return rate ? trials.back().scope : Scope{}; }
  double share_of(BitRate load) const { return load.per_second / ceiling.per_second; }
};

// `varied` is the index of the workload whose rate is varied.
BudgetTrial read_trial(const Summary& summary, std::size_t varied);
// If the run shows that the checks would fail at any load, returns the reason.
std::optional<std::string> why_no_load_can_pass(const Summary& summary, std::size_t varied);
// Fills in the answer, or why there is none, once the search is over.
void conclude_budget(const BudgetSearch& search, Budget& budget);

// One row for each trial, sorted by load. There must be at least one trial. With `with_links`,
// the last column holds the name of the trial's folder.
Table trials_table(const Budget& budget, bool with_links = false);
// The first sentence gives the budget, or why there is none.
Sentences budget_conclusion(const Budget& budget);
std::string budget_to_text(const Budget& budget);

}  // namespace crosstalk::analysis
