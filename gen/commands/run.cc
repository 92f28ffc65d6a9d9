#include "gen/commands/run.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <iostream>

#include "analysis/store/store.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/other_traffic.h"
#include "gen/commands/plan_text.h"
#include "gen/controller/run_coordinator.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

// Enough to tell a fault of the sender's port from one of the receiver's.
constexpr std::uint32_t kPathReach = 2;

// Everything that can be learnt, or refused, without load.
void run_preflight(RunCoordinator& coordinator, analysis::RunHeader& header) {
  header.warnings = coordinator.prepare(header.plan);
  header.plan = coordinator.plan();
  const Nanos quiet = std::min<Nanos>(header.plan.timing.phase / 4, kLongestQuiet);
  coordinator.listen(quiet);
  auto [paths, counters] = coordinator.try_connections();
  header.paths = std::move(paths);
  for (const auto& warnings :
       {warn_of_other_traffic(header.plan, counters.traces, quiet), counters.warnings}) {
    header.warnings.insert(header.warnings.end(), warnings.begin(), warnings.end());
  }
  if (header.plan.monitoring.check_paths) {
    std::ranges::copy(coordinator.check_paths(kPathReach).paths, std::back_inserter(header.paths));
  }
}

// Its counters may well say why the run broke.
void keep_last_phase(RunCoordinator& coordinator, analysis::RunWriter& writer) {
  try {
    if (const auto record = coordinator.halt()) {
      writer.add(*record);
    }
  } catch (const Error& error) {
    std::cerr << "warning: the last phase's counters are lost: " << error.what() << '\n';
  }
}

RunOutcome run_phases(RunCoordinator& coordinator, analysis::RunWriter& writer,
                      ProgressOptions progress_options) {
  ProgressLine progress(coordinator.plan(), progress_options.all, progress_options.metrics);
  try {
    for (const Phase& phase : phases_of(coordinator.plan())) {
      writer.add(coordinator.run_phase(phase, progress));
    }
    return {};
  } catch (const Interrupted& interruption) {
    return {RunState::interrupted, interruption.what()};
  } catch (const std::exception& error) {
    keep_last_phase(coordinator, writer);
    return {RunState::broken, error.what()};
  }
}

}  // namespace

std::string time_of_day_text() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

RunOutcome run(analysis::RunHeader header, const protocol::Access& access, RunFolder& folder,
               ProgressOptions progress_options) {
  RunCoordinator coordinator(header.plan.hosts, access);
  run_preflight(coordinator, header);
  header.version = CROSSTALK_VERSION;
  header.started_at = time_of_day_text();
  header.inventories = coordinator.inventories();
  folder.create();
  analysis::RunWriter writer(folder.database(), header);
  if (progress_options.all) {
    print_warnings(header.warnings);
    std::cerr << plan_to_text(header.plan);
  }

  RunOutcome outcome = run_phases(coordinator, writer, progress_options);
  try {
    writer.finish(outcome.state, outcome.reason);
  } catch (const Error& error) {
    return {RunState::broken, error.what()};
  }
  return outcome;
}

}  // namespace crosstalk::controller
