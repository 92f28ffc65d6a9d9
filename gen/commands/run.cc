#include "gen/commands/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <iterator>
#include <optional>

#include "analysis/findings/traffic_classes.h"
#include "analysis/store/store.h"
#include "analysis/store/timestamps.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/other_traffic.h"
#include "gen/commands/plan_text.h"
#include "gen/commands/switch_counters_text.h"
#include "gen/controller/find_switch_ports.h"
#include "gen/controller/thread_tuner.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

// Two peers are enough to tell a fault in the sender's port from one in a receiver's.
constexpr std::uint32_t kPathCheckPeers = 2;

// Does everything that needs no load, and puts the results in `header`.
void run_preflight(const ThreadTuner& tuner, analysis::RunHeader& header) {
  RunCoordinator& coordinator = tuner.coordinator();
  header.warnings = tuner.warnings();
  header.inventories = coordinator.inventories();
  header.plan = tuner.plan();
  const Plan& plan = header.plan;
  const Nanos idle_time = std::min<Nanos>(plan.timing.phase / 4, kMaxIdleWatch);
  coordinator.watch_idle_network(idle_time);
  auto [paths, counters] = coordinator.try_connections();
  header.paths = std::move(paths);
  for (const auto& warnings :
       {warn_of_other_traffic(plan, counters.traces, idle_time), counters.warnings,
        warn_of_slow_counters(plan, coordinator.switches().found_counters())}) {
    header.warnings.insert(header.warnings.end(), warnings.begin(), warnings.end());
  }
  if (plan.monitoring.check_paths) {
    std::ranges::copy(coordinator.check_paths(kPathCheckPeers).paths,
                      std::back_inserter(header.paths));
  }
}

// Stops the load, and stores the counters of the unfinished phase, which may show why it failed.
void halt_and_store_counters(RunCoordinator& coordinator, analysis::RunWriter& writer,
                             std::uint32_t skipped_rounds) {
  try {
    if (auto record = coordinator.halt()) {
      record->phase.round -= skipped_rounds;
      writer.add(*record);
    }
  } catch (const Error& error) {
    std::cerr << "warning: the last phase's counters are lost: " << error.what() << '\n';
  }
}

RunOutcome run_phases(RunCoordinator& coordinator, const Plan& stored_plan,
                      analysis::RunWriter& writer, ProgressOptions progress_options,
                      std::optional<std::uint32_t> only_round) {
  const std::uint32_t skipped = only_round.value_or(0);
  ProgressLine progress(stored_plan, progress_options.print_details, progress_options.metrics);
  RunOutcome outcome = outcome_of([&] {
    for (const Phase& phase : phases_of(coordinator.plan())) {
      if (only_round.value_or(phase.round) != phase.round) {
        continue;
      }
      analysis::PhaseRecord record = coordinator.run_phase(phase, progress);
      record.phase.round -= skipped;
      writer.add(record);
      if (progress_options.print_details && phase.round == 0 && !phase.together()) {
        for (const analysis::Finding& finding :
             analysis::wrong_classes_in(coordinator.plan(), record)) {
          print_warnings(std::array{finding.evidence + ", so the run will be inconclusive"});
        }
      }
    }
  });
  if (outcome.state == RunState::broken) {
    halt_and_store_counters(coordinator, writer, skipped);
  }
  return outcome;
}

}  // namespace

Plan plan_after_preflight(const Plan& requested, const protocol::Access& access) {
  const ThreadTuner tuner(requested, access);
  print_warnings(tuner.warnings());
  tuner.coordinator().try_connections();
  return tuner.plan();
}

RunOutcome run(analysis::RunHeader header, const protocol::Access& access, RunFolder& folder,
               ProgressOptions progress_options, FindSwitchPorts find_ports,
               std::optional<std::uint32_t> only_round) {
  std::optional<ThreadTuner> tuner(std::in_place, header.plan, access);
  run_preflight(*tuner, header);
  if (progress_options.print_details) {
    std::cerr << switch_counters_text(header.plan,
                                      tuner->coordinator().switches().found_counters());
  }
  // A trial sends load, so a failure in it is stored as a run with no phases.
  RunOutcome outcome = outcome_of([&] {
    if (tuner->run_trials()) {
      run_preflight(*tuner, header);
    }
    const Nanos search_time = time_to_find_switch_ports(tuner->coordinator());
    if (find_ports == FindSwitchPorts::if_unknown && search_time > 0ns) {
      if (progress_options.print_details) {
        std::cerr << fmt::format("Sending light traffic for {} to find each NIC's switch port.\n",
                                 format_time(search_time));
      }
      find_switch_ports(tuner->coordinator());
    }
  });
  if (outcome.state != RunState::complete) {
    tuner.reset();  // This stops the load.
  }
  header.version = CROSSTALK_VERSION;
  header.started_at = analysis::utc_timestamp();
  header.plan.timing.rounds = only_round ? 1 : header.plan.timing.rounds;
  folder.create();
  analysis::RunWriter writer(folder.database(), header);
  if (progress_options.print_details) {
    print_warnings(header.warnings);
    std::cerr << plan_to_text(header.plan);
    if (progress_options.metrics != nullptr) {
      progress_options.metrics->begin_run(header);
    }
  }

  if (tuner) {
    outcome = run_phases(tuner->coordinator(), header.plan, writer, progress_options, only_round);
  }
  try {
    writer.finish(outcome.state, outcome.reason);
  } catch (const Error& error) {
    return {RunState::broken, error.what()};
  }
  return outcome;
}

}  // namespace crosstalk::controller
