#include "gen/commands/sweep.h"

#include <algorithm>
#include <ostream>

#include "core/model/volumes.h"
#include "gen/commands/run_outcome.h"
#include "gen/controller/run_coordinator.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

// The deadline is generous, because it only has to end a sweep that has stalled.
Nanos deadline_for(const analysis::SweepPlan& sweep, Bytes size) {
  constexpr BitRate kRateIfUnknown{100e6};
  constexpr double kSlowdownAllowed = 25;
  constexpr double kUntimedIterations = 20;
  constexpr double kSecondsPerHop = 1e-3;
  const WorkloadPlan& workload = sweep.workload();
  const CollectiveSpec& spec = sweep.spec();
  const double seconds_per_iteration =
      kSlowdownAllowed * bus_factor(workload) *
          seconds_for(size, workload.ceiling.value_or(kRateIfUnknown)) +
      kSecondsPerHop * 2 * workload.rank_count();
  const double seconds =
      seconds_per_iteration * (kUntimedIterations + spec.min_warmups + spec.min_iterations);
  return sweep.timeout.value_or(Timing{}.deadline +
                                from_seconds(std::min(seconds, to_seconds(24h))));
}

analysis::Summary measure_one_phase(RunCoordinator& coordinator) {
  const Plan& plan = coordinator.plan();
  ProgressLine progress(plan, false);
  analysis::Summarizer summarizer({.plan = plan, .state = RunState::complete});
  summarizer.add(coordinator.run_phase({.workloads = all_workloads(plan)}, progress));
  return summarizer.summary();
}

}  // namespace

analysis::SweepReport run_sweep(const analysis::SweepPlan& sweep, const protocol::Access& access,
                                std::ostream& table) {
  RunCoordinator coordinator(sweep.plan.hosts, access);
  const std::vector<std::string> warnings = coordinator.prepare(sweep.plan);
  coordinator.try_connections();
  print_warnings(warnings);
  analysis::SweepReport report{sweep};
  report.sweep.plan = coordinator.plan();
  table << analysis::sweep_header(report.sweep) << std::flush;
  const RunOutcome outcome = outcome_of([&] {
    for (const Bytes size : sweep.sizes) {
      Timing timing = sweep.plan.timing;
      timing.deadline = deadline_for(report.sweep, size);
      coordinator.resize_collective({0, size, timing});
      // nccl-tests' table has two measurements for each size: out of place and in place.
      report.add_row(size, {report.read_cell(measure_one_phase(coordinator)),
                            report.read_cell(measure_one_phase(coordinator))});
      table << analysis::sweep_row(report.sweep, report.rows.back()) << std::flush;
    }
  });
  report.state = outcome.state;
  report.reason = outcome.reason;
  return report;
}

}  // namespace crosstalk::controller
