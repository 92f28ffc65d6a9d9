#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "gen/commands/accept/judging.h"
#include "gen/commands/run.h"

// Runs and judges the tests that are ordinary stored runs: those of the pairs, rails, sweep and
// soak stages.

namespace crosstalk::accept {

class PlanRuns {
 public:
  // Called once for every run that was made or found in the folder, whether or not it is complete.
  // `is_new` is false for one that an interrupted test had stored.
  using Observer = std::function<void(const TestRun& run, const std::string& folder,
                                      const analysis::Summary& summary, bool is_new)>;

  PlanRuns(const AcceptSetup& setup, const protocol::Access& access,
           const controller::RunFolder& folder, controller::LiveMetrics* metrics, Observer observer)
      : setup_(setup),
        access_(access),
        folder_(folder),
        metrics_(metrics),
        observer_(std::move(observer)) {}

  // Returns one result for each of the run's groups. A stored run is reused if it is complete and
  // has the same ranks, so judging a run again sends nothing. A run that breaks is tried once more.
  std::vector<GroupResult> measure(const TestRun& run, std::optional<double> latency_limit_us);

 private:
  const AcceptSetup& setup_;
  const protocol::Access& access_;
  const controller::RunFolder& folder_;
  controller::LiveMetrics* metrics_;
  Observer observer_;
  std::set<std::string> observed_;
};

}  // namespace crosstalk::accept
