// The commands estimate and budget.

#include <iostream>

#include "analysis/report/export/study_json.h"
#include "analysis/report/html/pages.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/commands/budget.h"
#include "gen/commands/estimate_flags.h"
#include "gen/commands/load_scaling.h"
#include "gen/controller/agents.h"
#include "gen/scenario/command.h"

namespace crosstalk::cli {
namespace {

std::string command_for(const BudgetFlags& flags, const scenario::Input& input) {
  std::string command = scenario::command_for("budget", input);
  for (const auto& [flag, value] :
       {std::pair{"--workload", flags.workload}, {"--resolution", flags.resolution}}) {
    command += value ? " " + scenario::shell_command(std::array<std::string, 2>{flag, *value}) : "";
  }
  return command;
}

}  // namespace

ExitStatus run_estimate(const EstimateFlags& flags) {
  const analysis::LoadEstimate estimate =
      analysis::estimate_load(scenario::read_pipeline(flags.values));
  if (flags.scenario) {
    if (*flags.scenario == "-" && flags.json) {
      fail("--scenario: --json already uses standard output; give a file name instead of -");
    }
    write_file_or_stdout(flags.scenario, scenario::scenario_for(estimate),
                         controller::kReadableByAll,
                         "Edit its `hosts`, then preview it with `crosstalk run FILE --dry-run`.");
  }
  if (flags.scenario != "-") {
    std::cout << (flags.json ? analysis::estimate_to_json(estimate)
                             : analysis::estimate_to_text(estimate));
  }
  return ExitStatus::success;
}

ExitStatus run_budget(const BudgetFlags& flags) {
  controller::BudgetOptions options{input_of(flags.scenario, flags.overrides, flags.agent_access)};
  options.plan = scenario::resolve(options.input);
  options.varied = scenario::workload_to_scale(options.plan, flags.workload);
  if (flags.resolution) {
    scenario::Problems problems;
    problems.attempt({"--resolution"}, "", [&] {
      constexpr double kMinResolution = 0.001;
      options.resolution = std::max(parse_share(*flags.resolution), kMinResolution);
    });
    problems.throw_if_any();
  }
  controller::RunFolder folder(flags.out, options.plan.name + "-budget");
  const analysis::Budget budget = controller::find_budget(
      options, AgentAccess(flags.agent_access, options.plan.hosts).access(), folder);
  const std::string json = analysis::budget_to_json(budget);
  std::cerr << '\n';
  std::cout << (flags.json ? json : analysis::budget_to_text(budget)) << std::flush;
  if (!budget.rate && flags.json) {
    print_error("no budget: " + budget.reason);
  }
  return save_results(status_of(budget.state, budget.verdict), [&] {
    folder.write(controller::kBudgetName, json);
    folder.write(controller::kPageName,
                 analysis::page_of(budget, command_for(flags, options.input)));
    print_results_location(folder);
  });
}

}  // namespace crosstalk::cli
