// The command matrix.

#include <iostream>

#include "analysis/report/export/comparison_json.h"
#include "analysis/report/html/pages.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/commands/matrix/run_matrix.h"
#include "gen/commands/plan_text.h"
#include "gen/scenario/command.h"

namespace crosstalk::cli {
namespace {

// The user's commands may hold passwords, so they are never stored.
std::string matrix_command(const MatrixFlags& flags, const scenario::Input& input,
                           std::span<const controller::MatrixSetting> settings) {
  std::vector<std::string> words;
  for (const std::string& varied : flags.varied) {
    words.insert(words.end(), {"--vary", hide_secrets_in(varied)});
  }
  for (const controller::MatrixSetting& setting : settings) {
    if (setting.fabric && setting.set == settings.front().set) {
      words.insert(words.end(), {"--fabric", setting.fabric->name + "=COMMAND"});
    }
  }
  if (flags.restore) {
    words.insert(words.end(), {"--restore", "COMMAND"});
  }
  return scenario::command_for("matrix", input) + " " + scenario::shell_command(words);
}

controller::MatrixOptions matrix_options(const MatrixFlags& flags, const scenario::Input& input) {
  controller::MatrixOptions options{
      .settings = controller::matrix_settings(input, flags.varied, flags.fabrics),
      .restore = flags.restore,
      .margin = margin_of(flags.margin)};
  scenario::Problems problems;
  problems.attempt({"--command-timeout"}, "", [&] {
    options.command_timeout =
        flags.command_timeout ? parse_duration(*flags.command_timeout) : options.command_timeout;
  });
  problems.throw_if_any();
  return options;
}

void print_matrix_plan(std::span<const controller::MatrixSetting> settings, bool as_json) {
  analysis::Matrix planned{.name = settings.front().plan.name,
                           .state = analysis::RunState::running,
                           .reason = "this is a dry run"};
  std::string text = controller::plan_to_text(settings.front().plan) +
                     "\nSettings, of which the first is shown above\n";
  for (const controller::MatrixSetting& setting : settings) {
    controller::dry_run_plan(setting.plan);  // It throws if the plan cannot fit.
    planned.cells.push_back(setting.empty_cell());
    text += analysis::paragraph(setting.name);
  }
  (as_json ? std::cerr : std::cout)
      << text << controller::matrix_forecast(settings, controller::interleaved_steps(settings));
  std::cout << (as_json ? analysis::matrix_to_json(planned) : "");
}

}  // namespace

ExitStatus run_matrix(const MatrixFlags& flags) {
  const scenario::Input input = input_of(flags.scenario, flags.overrides, flags.agent_access);
  const controller::MatrixOptions options = matrix_options(flags, input);
  if (!flags.fabrics.empty() && !flags.restore) {
    std::cerr << "warning: there is no --restore, so the fabric will keep the last setting that is "
                 "applied\n";
  }
  if (flags.dry_run) {
    print_matrix_plan(options.settings, flags.json);
    return ExitStatus::success;
  }
  controller::RunFolder folder =
      flags.resume
          ? folder_to_resume(*flags.resume, flags.out, controller::kResumableMatrix)
          : controller::RunFolder(flags.out, options.settings.front().plan.name + "-matrix");
  analysis::Matrix matrix = controller::run_matrix(
      options, AgentAccess(flags.agent_access, controller::hosts_of(options.settings)).access(),
      folder);
  matrix.command = matrix_command(flags, input, options.settings);
  const std::string json = analysis::matrix_to_json(matrix);
  std::cerr << '\n';
  std::cout << (flags.json ? json : analysis::matrix_to_text(matrix)) << std::flush;
  if (matrix.state != analysis::RunState::complete) {
    print_error(matrix.reason);
    std::cerr << fmt::format(
        "To continue, repeat the command with {}\n",
        scenario::shell_command(std::array<std::string, 2>{"--resume", folder.path()}));
  }
  return save_results(status_of(matrix.state, matrix.verdict()), [&] {
    folder.write(controller::kMatrixName, json);
    folder.write(controller::kPageName, analysis::page_of(matrix));
    print_results_location(folder);
  });
}

}  // namespace crosstalk::cli
