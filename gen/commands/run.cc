#include "gen/controller/run.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <iostream>

#include "analysis/store.h"
#include "core/error.h"
#include "core/text.h"
#include "gen/controller/conductor.h"
#include "gen/controller/other_traffic.h"
#include "gen/controller/plan_text.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

// Enough to tell a fault of the sender's port from one of the receiver's.
constexpr std::uint32_t kPathReach = 2;

// Everything that can be learnt, or refused, without load.
void rehearse(Conductor& conductor, analysis::RunHeader& header) {
  header.warnings = conductor.prepare(header.plan);
  header.plan = conductor.plan();
  const Nanos quiet = std::min<Nanos>(header.plan.timing.phase / 4, kLongestQuiet);
  conductor.listen(quiet);
  auto [paths, counters] = conductor.try_connections();
  header.paths = std::move(paths);
  for (const auto& warnings :
       {warn_of_other_traffic(header.plan, counters.traces, quiet), counters.warnings}) {
    header.warnings.insert(header.warnings.end(), warnings.begin(), warnings.end());
  }
  if (header.plan.watching.check_paths) {
    std::ranges::copy(conductor.check_paths(kPathReach).paths, std::back_inserter(header.paths));
  }
}

// Its counters may well say why the run broke.
void keep_last_phase(Conductor& conductor, analysis::RunWriter& writer) {
  try {
    if (const auto record = conductor.halt()) {
      writer.add(*record);
    }
  } catch (const Error& error) {
    std::cerr << "warning: the last phase's counters are lost: " << error.what() << '\n';
  }
}

Ending run_phases(Conductor& conductor, analysis::RunWriter& writer, Telling telling) {
  ProgressLine progress(conductor.plan(), telling.all, telling.metrics);
  try {
    for (const Phase& phase : phases_of(conductor.plan())) {
      writer.add(conductor.run_phase(phase, progress));
    }
    return {};
  } catch (const Interrupted& interruption) {
    return {RunState::interrupted, interruption.what()};
  } catch (const std::exception& error) {
    keep_last_phase(conductor, writer);
    return {RunState::broken, error.what()};
  }
}

}  // namespace

std::string time_of_day_text() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

Ending run(analysis::RunHeader header, const Access& access, RunFolder& folder, Telling telling) {
  Conductor conductor(header.plan.hosts, access);
  rehearse(conductor, header);
  header.version = CROSSTALK_VERSION;
  header.started_at = time_of_day_text();
  header.inventories = conductor.inventories();
  folder.create();
  analysis::RunWriter writer(folder.database(), header);
  if (telling.all) {
    print_warnings(header.warnings);
    std::cerr << plan_to_text(header.plan);
  }

  Ending ending = run_phases(conductor, writer, telling);
  try {
    writer.finish(ending.state, ending.reason);
  } catch (const Error& error) {
    return {RunState::broken, error.what()};
  }
  return ending;
}

}  // namespace crosstalk::controller
