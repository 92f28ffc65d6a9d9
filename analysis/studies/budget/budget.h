#pragma once

#include <string>
#include <vector>

#include "analysis/report/text/run_text.h"
#include "analysis/studies/budget/budget_search.h"

// How much ETL a fabric carries while a scenario's checks hold.

namespace crosstalk::analysis {

struct Slowed {
  std::string workload;
  Metric mean;
  Metric p99;
};

// One run at one load. Rates are summed over the senders.
struct BudgetTrial {
  BudgetSearch::Attempt attempt;
  std::string folder;
  std::vector<std::string> overrides;  // That set the load.
  BitRate offered;
  BitRate delivered_alone;
  BitRate delivered;
  std::vector<Slowed> slowed;
  std::vector<CheckResult> checks;
  Verdict verdict = Verdict::none;
  std::string reason;  // Why it did not pass.
  Scope scope;

  BudgetSearch::Outcome outcome() const;
};

struct Budget {
  std::string name;
  std::string workload;  // Whose rate is varied.
  bool emulated = false;
  BitRate ceiling;
  std::vector<BudgetTrial> trials;  // In the order in which they ran.

  std::optional<BitRate> rate;  // That of the last trial.
  std::optional<BitRate> limit;
  Verdict verdict = Verdict::inconclusive;  // Without a rate: fail, if that is certain.
  RunState state = RunState::complete;
  std::string reason;  // Why there is no rate.
  std::vector<std::string> notes;

  // That of the run that confirmed the budget. Empty without one.
  Scope scope() const { return rate ? trials.back().scope : Scope{}; }
  double share_of(BitRate load) const { return load.per_second / ceiling.per_second; }
};

// `varied` is the index of the workload.
BudgetTrial read_trial(const Summary& summary, std::size_t varied);
// Why no load could make the checks hold, if the run shows that.
std::optional<std::string> why_hopeless(const Summary& summary, std::size_t varied);
// Fills in the answer, or why there is none, once the search is over.
void conclude(const BudgetSearch& search, Budget& budget);

// It needs a trial.
Table curve_of(const Budget& budget);
Sentences answer_of(const Budget& budget);
std::string budget_to_text(const Budget& budget);

}  // namespace crosstalk::analysis
