#include "gen/commands/sweep.h"

#include <algorithm>
#include <ostream>

#include "core/model/ceiling.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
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

// A path that drops full-size packets would stall the first large size until its deadline.
void require_full_size_paths(RunCoordinator& coordinator) {
  constexpr std::uint32_t kPeersToCheck = 2;
  const analysis::Summary summary =
      analysis::Summarizer(
          {.plan = coordinator.plan(), .paths = coordinator.check_paths(kPeersToCheck).paths})
          .summary();
  for (const analysis::Finding& finding : summary.findings) {
    if (finding.code == analysis::FindingCode::mtu_mismatch) {
      fail("{} on {}: {}; {}", name_of(finding.code), list_briefly(finding.where), finding.evidence,
           finding.advice);
    }
  }
}

std::vector<std::string> warn_of_small_mtus(const Plan& plan) {
  const WorkloadPlan& workload = plan.workloads.front();
  const auto mtu_of = [](const Rank& rank) { return rank.port ? rank.port->mtu : 0; };
  const std::uint32_t largest = mtu_of(std::ranges::max(workload.ranks, {}, mtu_of));
  const std::vector<std::string> smaller = rank_names_where(
      plan, workload, [&](std::size_t rank) { return mtu_of(workload.ranks[rank]) < largest; });
  if (smaller.empty()) {
    return {};
  }
  return {
      fmt::format("{}: the MTU is below the {} of other ports, so these links send smaller "
                  "packets; give all ports the same MTU",
                  list_briefly(smaller), largest)};
}

analysis::Summary measure_one_phase(RunCoordinator& coordinator) {
  const Plan& plan = coordinator.plan();
  ProgressLine progress(plan, false);
  // The size decides how a rotating ring's data is divided among the NICs, and so its ceiling.
  Plan sized = plan;
  sized.workloads.front().ceiling = ceiling_of(sized.workloads.front());
  analysis::Summarizer summarizer({.plan = std::move(sized), .state = RunState::complete});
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
  print_warnings(warn_of_small_mtus(coordinator.plan()));
  if (sweep.plan.monitoring.check_paths) {
    require_full_size_paths(coordinator);
  }
  analysis::SweepReport report{sweep};
  report.sweep.plan = coordinator.plan();
  report.sweep.fit_to_ranks();
  table << analysis::sweep_header(report.sweep) << std::flush;
  const RunOutcome outcome = outcome_of([&] {
    for (std::size_t row = 0; row < report.sweep.sizes.size(); ++row) {
      const Bytes size = report.sweep.sizes[row];
      if (sweep.repeats_forever) {
        report.sweep.sizes.push_back(size);
      }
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
  if (const auto is_enough = report.meets_min_busbw();
      is_enough.has_value() && outcome.state == RunState::complete) {
    report.verdict =
        std::max(report.verdict, *is_enough ? analysis::Verdict::pass : analysis::Verdict::fail);
  }
  return report;
}

}  // namespace crosstalk::controller
