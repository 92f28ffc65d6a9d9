#pragma once

#include <map>
#include <string>

#include "core/plan/plan.h"
#include "gen/commands/accept/schedule.h"

// Turns a `TestRun` of pairs or rings into an ordinary `Plan`, which the controller runs like any
// scenario's.

namespace crosstalk::accept {

// Builds a plan that has only the hosts whose NICs it uses.
class PlanBuilder {
 public:
  PlanBuilder(const AcceptSetup& setup, std::string name, const Timing& timing);

  // Adds the workload, with a rank for each of `nics`.
  void add(WorkloadPlan workload, const NicGroup& nics, TransportKind transport);
  const Plan& plan() const { return plan_; }

 private:
  const AcceptSetup& setup_;
  Plan plan_;
  // Maps a host's index in the host list to its index in `plan_.hosts`.
  std::map<std::uint32_t, std::size_t> plan_host_indexes_;
};

// The plan has one workload for each group, in order.
Plan plan_of(const AcceptSetup& setup, const TestRun& run);
Timing timing_of(const AcceptSetup& setup, const TestRun& run);
// How many samples each rank keeps in a run of this many ranks. The verdict needs only exact means
// and a median, so a large run keeps few.
std::uint32_t max_samples_for(std::size_t ranks);

// The folder of a run that has to be made more than once, because it broke or its NICs changed.
std::string name_of_try(const std::string& run, int attempt);

}  // namespace crosstalk::accept
