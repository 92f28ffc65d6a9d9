// The commands sweep, estimate and budget.

#include <unistd.h>

#include <iostream>

#include "analysis/report/export/study_json.h"
#include "analysis/report/html/pages.h"
#include "analysis/store/timestamps.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/commands/budget.h"
#include "gen/commands/estimate_flags.h"
#include "gen/commands/load_scaling.h"
#include "gen/commands/sweep.h"
#include "gen/commands/sweep_flags.h"
#include "gen/controller/agents.h"
#include "gen/scenario/command.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::cli {
namespace {

scenario::FlagValues nccl_environment() {
  scenario::FlagValues variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const std::size_t equals = text.find('=');
    if (text.starts_with("NCCL_") && equals < text.size() - 1) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

scenario::SweepInput sweep_input(const SweepFlags& flags) {
  scenario::SweepInput input{flags.values, nccl_environment()};
  const auto source = host_source(flags.agent_access);
  if (flags.beside) {
    input.beside = scenario::resolve(input_of(*flags.beside, flags.overrides, flags.agent_access));
    for (std::uint32_t host = 0; host < input.beside->hosts.size(); ++host) {
      input.host_list.ranks.push_back({.host = host});
    }
  } else if (!source) {
    fail("no hosts; give --hosts, --hostfile or CROSSTALK_HOSTS");
  }
  // If the host list names NICs, each of them is a rank.
  if (source) {
    scenario::Problems problems;
    problems.attempt({source->origin}, "", [&] { input.host_list = source->host_list(); });
    problems.throw_if_any();
  }
  return input;
}

std::string command_for(const BudgetFlags& flags, const scenario::Input& input) {
  std::string command = scenario::command_for("budget", input);
  for (const auto& [flag, value] :
       {std::pair{"--workload", flags.workload}, {"--resolution", flags.resolution}}) {
    command += value ? " " + scenario::shell_command(std::array<std::string, 2>{flag, *value}) : "";
  }
  return command;
}

std::string sweep_command(const SweepFlags& flags) {
  std::vector<std::string> words{"crosstalk", "sweep"};
  for (const auto& [flag, value] : flags.values) {
    words.insert(words.end(), {flag, value});
  }
  std::ranges::move(scenario::host_flag(host_source(flags.agent_access)),
                    std::back_inserter(words));
  if (flags.beside) {
    words.insert(words.end(), {"--beside", *flags.beside});
  }
  for (const std::string& assignment : flags.overrides) {
    words.insert(words.end(), {"--set", scenario::redact_override(assignment)});
  }
  return scenario::shell_command(words);
}

}  // namespace

ExitStatus run_sweep(const SweepFlags& flags) {
  const analysis::SweepPlan sweep = scenario::resolve_sweep(sweep_input(flags));
  if (flags.dry_run && flags.json) {
    std::cout << analysis::sweep_to_json(sweep);
    return ExitStatus::success;
  }
  if (flags.dry_run) {
    std::cout << analysis::sweep_header(sweep);
    for (const Bytes size : sweep.sizes) {
      std::cout << fmt::format("#{:11}\n", size);
    }
    return ExitStatus::success;
  }
  require_new_file(flags.html);
  const std::string started_at = analysis::utc_timestamp();
  std::ostream& table = flags.json ? std::cerr : std::cout;
  const analysis::SweepReport report = controller::run_sweep(
      sweep, AgentAccess(flags.agent_access, sweep.plan.hosts).access(), table);
  table << analysis::sweep_footer(report);
  if (flags.json) {
    std::cout << analysis::sweep_to_json(report);
  }
  if (report.state != analysis::RunState::complete) {
    print_error(report.reason);
  }
  return save_results(status_of(report.state, report.verdict), [&] {
    write_if_requested(flags.html, [&](std::ostream& out) {
      out << analysis::page_of(report, started_at, sweep_command(flags));
    });
  });
}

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
