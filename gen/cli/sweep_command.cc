// The command sweep.

#include <filesystem>
#include <iostream>

#include "analysis/report/export/nccl_tests_json.h"
#include "analysis/report/export/study_json.h"
#include "analysis/report/html/pages.h"
#include "analysis/store/timestamps.h"
#include "core/util/error.h"
#include "gen/cli/common.h"
#include "gen/commands/nccl_variables.h"
#include "gen/commands/sweep.h"
#include "gen/commands/sweep_flags.h"
#include "gen/scenario/command.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::cli {
namespace {

scenario::SweepInput sweep_input(const SweepFlags& flags, const scenario::FlagValues& variables) {
  scenario::SweepInput input{
      .flags = flags.values, .environment = variables, .is_dry_run = flags.dry_run};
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

std::vector<std::string> sweep_words(const SweepFlags& flags) {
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
  return words;
}

// If the file exists, nccl-tests writes FILE.0, FILE.1 and so on.
std::optional<std::string> output_file_of(const SweepFlags& flags) {
  const auto given = flags.values.find("--output_file");
  if (given == flags.values.end()) {
    return std::nullopt;
  }
  std::string path = given->second;
  std::error_code ignored;
  for (int number = 0; std::filesystem::exists(path, ignored); ++number) {
    path = fmt::format("{}.{}", given->second, number);
  }
  return path;
}

}  // namespace

ExitStatus run_sweep(const SweepFlags& flags) {
  const scenario::NcclVariables variables = scenario::read_nccl_variables();
  analysis::SweepPlan sweep = scenario::resolve_sweep(sweep_input(flags, variables.values));
  sweep.notes.insert(sweep.notes.begin(), variables.notes.begin(), variables.notes.end());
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
  const std::optional<std::string> output_file = output_file_of(flags);
  require_new_file(output_file);
  // nccl-tests stores the whole environment, which may hold secrets.
  analysis::SweepInvocation invocation{analysis::utc_timestamp(), sweep_words(flags)};
  for (const auto& [name, value] : variables.values) {
    invocation.variables.push_back(fmt::format("{}={}", name, value));
  }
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
      out << analysis::page_of(report, invocation.started_at,
                               scenario::shell_command(invocation.arguments));
    });
    write_if_requested(output_file, [&](std::ostream& out) {
      out << analysis::nccl_tests_json(report, invocation);
    });
  });
}

}  // namespace crosstalk::cli
