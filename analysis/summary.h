#pragma once

#include <string>
#include <vector>

#include "analysis/checks.h"
#include "analysis/figures.h"
#include "analysis/findings.h"
#include "analysis/run.h"

namespace crosstalk::analysis {

struct CheckResult {
  std::string text;
  Figure figure;
  Judgement judgement;
};

struct Summary {
  RunHeader run;
  std::size_t phases_finished = 0;
  std::vector<Figures> workloads;           // As in the plan.
  std::vector<std::vector<CoreUse>> cores;  // Likewise.
  std::vector<CheckResult> checks;
  std::vector<Finding> findings;
  Verdict verdict = Verdict::none;

  bool complete() const { return run.state == RunState::complete; }
};

// Takes a run's phases one at a time, so that only one's samples are in memory for all ranks.
class Summariser {
 public:
  explicit Summariser(RunHeader run);

  void add(const PhaseRecord& record);
  Summary summary() const;

 private:
  Judgement judge_in_context(const Check& check, const Figure& figure) const;

  RunHeader run_;
  std::size_t phases_ = 0;
  std::vector<WorkloadSeries> series_;
};

}  // namespace crosstalk::analysis
