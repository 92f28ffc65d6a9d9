#include "gen/controller/sweep.h"

#include <ostream>

#include "core/volumes.h"
#include "gen/controller/conductor.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

// Generous, since it only has to end a sweep that has stalled.
Nanos deadline_for(const analysis::SweepPlan& sweep, Bytes size) {
  constexpr BitRate kUnknownLink{100e6};
  constexpr double kSlowdownAllowed = 25;
  constexpr double kUntimedIterations = 20;
  constexpr double kSecondsPerHop = 1e-3;
  const WorkloadPlan& workload = sweep.workload();
  const CollectiveSpec& spec = sweep.spec();
  const double each = kSlowdownAllowed * bus_factor(workload) *
                          seconds_for(size, workload.ceiling.value_or(kUnknownLink)) +
                      kSecondsPerHop * 2 * workload.rank_count();
  const double seconds = each * (kUntimedIterations + spec.least_warmups + spec.least_iterations);
  return sweep.timeout.value_or(Timing{}.deadline +
                                from_seconds(std::min(seconds, to_seconds(24h))));
}

analysis::Summary measure(Conductor& conductor) {
  const Plan& plan = conductor.plan();
  ProgressLine progress(plan, false);
  analysis::Summariser summariser({.plan = plan, .state = RunState::complete});
  summariser.add(conductor.run_phase({.workloads = all_workloads(plan)}, progress));
  return summariser.summary();
}

}  // namespace

analysis::SweepReport run_sweep(const analysis::SweepPlan& sweep, const Access& access,
                                std::ostream& table) {
  Conductor conductor(sweep.plan.hosts, access);
  const std::vector<std::string> warnings = conductor.prepare(sweep.plan);
  conductor.try_connections();
  print_warnings(warnings);
  analysis::SweepReport report{sweep};
  report.sweep.plan = conductor.plan();
  table << analysis::sweep_header(report.sweep) << std::flush;
  try {
    for (const Bytes size : sweep.sizes) {
      Timing timing = sweep.plan.timing;
      timing.deadline = deadline_for(report.sweep, size);
      conductor.revise({0, size, timing});
      report.add_row(size,
                     {report.read_cell(measure(conductor)), report.read_cell(measure(conductor))});
      table << analysis::sweep_row(report.sweep, report.rows.back()) << std::flush;
    }
  } catch (const Interrupted& interruption) {
    report.state = RunState::interrupted;
    report.reason = interruption.what();
  } catch (const std::exception& error) {
    report.state = RunState::broken;
    report.reason = error.what();
  }
  return report;
}

}  // namespace crosstalk::controller
