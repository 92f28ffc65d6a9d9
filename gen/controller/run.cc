#include "gen/controller/run.h"

#include <fmt/chrono.h>

#include <iostream>

#include "analysis/store.h"
#include "core/error.h"
#include "core/text.h"
#include "gen/controller/conductor.h"
#include "gen/controller/plan_text.h"
#include "gen/host/inventory.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

Ending run_phases(Conductor& conductor, analysis::RunWriter& writer) {
  ProgressLine progress(conductor.plan());
  try {
    for (const Phase& phase : phases_of(conductor.plan())) {
      writer.add(conductor.run_phase(phase, progress));
    }
    return {};
  } catch (const Interrupted& interruption) {
    return {RunState::interrupted, interruption.what()};
  } catch (const std::exception& error) {
    return {RunState::broken, error.what()};
  }
}

}  // namespace

Ending run(analysis::RunHeader header, const control::Key& key, RunFolder& folder) {
  host::allow_many_files();
  Conductor conductor(header.plan, key);
  header.plan = conductor.plan();
  header.version = CROSSTALK_VERSION;
  header.started_at = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  folder.create();
  analysis::RunWriter writer(folder.database(), header, conductor.inventories());
  for (const auto& [warning, hosts] : conductor.warnings()) {
    std::cerr << fmt::format("warning: {}: {}\n", list_briefly(hosts), printable(warning));
  }
  std::cerr << plan_to_text(header.plan);

  Ending ending = run_phases(conductor, writer);
  try {
    writer.finish(ending.state, ending.reason);
  } catch (const Error& error) {
    return {RunState::broken, error.what()};
  }
  return ending;
}

}  // namespace crosstalk::controller
