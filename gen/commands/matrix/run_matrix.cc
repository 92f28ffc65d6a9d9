#include "gen/commands/matrix/run_matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "analysis/store/join_rounds.h"
#include "core/model/description.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/matrix/user_command.h"
#include "gen/commands/plan_text.h"
#include "gen/commands/run.h"
#include "gen/controller/agents.h"
#include "gen/discovery/choose_threads.h"
#include "gen/scenario/command.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::controller {
namespace {

using analysis::RunState;

// Returns nothing unless the folder holds a run that finished.
std::optional<Plan> plan_of_finished_run(const RunFolder& folder) {
  if (std::error_code error; !std::filesystem::exists(folder.database(), error)) {
    return std::nullopt;
  }
  const analysis::StoredRun run(folder.database());
  return run.header().state == RunState::complete ? std::optional(run.header().plan) : std::nullopt;
}

// The commands are left out, so that one which failed can be corrected before resuming.
std::string matrix_fingerprint(std::span<const MatrixSetting> settings) {
  std::string text = count_of(settings.size(), "setting") + "\n";
  for (const MatrixSetting& setting : settings) {
    text += fmt::format("{}: {}\n", printable(setting.name),
                        printable(scenario::redact_overrides(setting.input.overrides)));
  }
  for (const Host& host : hosts_of(settings)) {
    text += fmt::format("the host {}\n", host.name);
  }
  return text + scenario::redact_document(settings.front().input.text) + "\nthe scenario's end";
}

// The stored rounds of one setting.
class CellFolder {
 public:
  CellFolder(const MatrixSetting& setting, const RunFolder& matrix, std::size_t index)
      : setting_(setting),
        name_(fmt::format("cell-{:02}", index + 1)),
        folder_(matrix.part(name_)),
        is_joined_(plan_of_finished_run(folder_).has_value()) {
    while (!is_joined_ && rounds_ < setting.plan.timing.rounds &&
           plan_of_finished_run(round_folder(rounds_))) {
      ++rounds_;
    }
  }

  bool has_round(std::uint32_t round) const { return is_joined_ || round < rounds_; }

  RunOutcome run_next_round(const protocol::Access& access) {
    RunFolder folder = round_folder(rounds_);
    std::filesystem::remove_all(folder.path());
    const std::optional<Plan> first = plan_of_finished_run(round_folder(0));
    Plan plan = first ? discovery::with_threads_of(*first, setting_.plan) : setting_.plan;
    for (WorkloadPlan& workload : plan.workloads) {
      workload.threads_reason = first ? ThreadsReason::given : workload.threads_reason;
    }
    const scenario::Input& input = setting_.input;
    RunOutcome outcome =
        run({.scenario = scenario::redact_document(input.text),
             .overrides = scenario::redact_overrides(input.overrides),
             .plan = std::move(plan),
             .command = scenario::command_for("run", input),
             .note = "The setting " + setting_.name + " of a matrix."},
            access, folder, {.print_details = false}, FindSwitchPorts::if_unknown, rounds_);
    if (outcome.state != RunState::complete) {
      folder.write_results();
      outcome.reason += outcome.state == RunState::broken ? "; see " + folder.file(kPageName) : "";
      return outcome;
    }
    if (const auto latest = plan_of_finished_run(folder); first && latest) {
      require_same_testbed(*first, *latest, folder);
    }
    ++rounds_;
    return outcome;
  }

  analysis::MatrixCell finish(const RunOutcome& outcome) const {
    analysis::MatrixCell cell = setting_.empty_cell();
    if (!is_joined_ && rounds_ > 0) {
      join(outcome);
    }
    if (is_joined_ || rounds_ > 0) {
      cell.path = folder_.path();
      cell.link = name_;
      cell.summary = folder_.write_results();
    }
    return cell;
  }

 private:
  RunFolder round_folder(std::uint32_t round) const {
    return folder_.part(fmt::format("round-{}", round + 1));
  }

  // The joined run has the first round's plan, which must hold for the others too.
  void require_same_testbed(const Plan& first, const Plan& latest, const RunFolder& folder) const {
    for (std::size_t index = 0; const WorkloadPlan& workload : first.workloads) {
      const WorkloadPlan& other = latest.workloads.at(index++);
      if (workload.ceiling != other.ceiling ||
          rank_names(first, workload) != rank_names(latest, other) ||
          describe(workload) != describe(other)) {
        std::filesystem::remove_all(folder.path());
        fail(
            "the ports of {} or their speeds have changed since the first round of {}; check them "
            "with `crosstalk doctor`",
            workload.name, quote(setting_.name));
      }
    }
  }

  void join(const RunOutcome& outcome) const {
    std::vector<std::string> parts;
    parts.reserve(rounds_);
    for (std::uint32_t round = 0; round < rounds_; ++round) {
      parts.push_back(round_folder(round).database());
    }
    for (const std::string_view suffix :
         std::initializer_list<std::string_view>{"", "-wal", "-shm", analysis::kUnfinishedSuffix}) {
      std::filesystem::remove(folder_.database() + std::string(suffix));
    }
    const std::uint32_t planned = setting_.plan.timing.rounds;
    analysis::join_rounds(parts, planned, outcome.state, outcome.reason, folder_.database());
    for (std::uint32_t round = 0; rounds_ == planned && round < rounds_; ++round) {
      std::filesystem::remove_all(round_folder(round).path());
    }
  }

  const MatrixSetting& setting_;
  std::string name_;
  RunFolder folder_;
  bool is_joined_;
  std::uint32_t rounds_ = 0;  // The rounds that have finished, unless they are already joined.
};

// Whatever cannot connect is refused before the fabric is changed.
void check_settings(std::span<const MatrixSetting> settings, const protocol::Access& access) {
  for (const MatrixSetting& setting : settings) {
    if (setting.fabric == settings.front().fabric) {
      const Plan plan = plan_after_preflight(setting.plan, access);
      if (&setting == &settings.front()) {
        std::cerr << plan_to_text(plan);
      }
    }
  }
}

RunOutcome run_steps(const MatrixOptions& options, std::span<const MatrixStep> steps,
                     std::span<CellFolder> cells, const protocol::Access& access) {
  std::optional<NamedText> applied;
  for (std::size_t number = 0; const auto& [index, round] : steps) {
    const MatrixSetting& setting = options.settings[index];
    throw_if_interrupted();
    if (const auto& fabric = setting.fabric; fabric && fabric != std::exchange(applied, fabric)) {
      run_user_command("the command of the fabric " + quote(fabric->name), fabric->text,
                       options.command_timeout, OnInterrupt::stop);
    }
    std::cerr << fmt::format("[{}/{}] round {}, {}\n", ++number, steps.size(), round + 1,
                             printable(setting.name));
    if (RunOutcome outcome = cells[index].run_next_round(access);
        outcome.state != RunState::complete) {
      return outcome;
    }
  }
  return {};
}

void add_failure(const RunOutcome& failure, RunOutcome& outcome) {
  if (failure.state != RunState::complete) {
    outcome = outcome.state == RunState::complete
                  ? failure
                  : RunOutcome{outcome.state, outcome.reason + ". Then " + failure.reason};
  }
}

}  // namespace

analysis::Matrix run_matrix(const MatrixOptions& options, const protocol::Access& access,
                            RunFolder& folder) {
  const std::span<const MatrixSetting> settings = options.settings;
  check_settings(settings, access);
  folder.create_resumable(kResumableMatrix, matrix_fingerprint(settings));
  std::vector<CellFolder> cells;
  for (const MatrixSetting& setting : settings) {
    cells.emplace_back(setting, folder, cells.size());
  }
  std::vector<MatrixStep> steps = interleaved_steps(settings);
  std::erase_if(steps,
                [&](const MatrixStep& step) { return cells[step.setting].has_round(step.round); });
  std::cerr << matrix_forecast(settings, steps);

  RunOutcome outcome;
  add_failure(outcome_of([&] { outcome = run_steps(options, steps, cells, access); }), outcome);
  if (const auto& restore = options.restore) {
    RunOutcome restored = outcome_of([&] {
      run_user_command("the --restore command", *restore, options.command_timeout,
                       OnInterrupt::finish);
    });
    restored.reason += ". The fabric may still have a setting of this matrix";
    add_failure(restored, outcome);
  }
  analysis::Matrix matrix{.name = settings.front().plan.name, .margin = options.margin};
  const RunOutcome measuring = outcome;
  for (const CellFolder& cell : cells) {
    add_failure(outcome_of([&] { matrix.cells.push_back(cell.finish(measuring)); }), outcome);
  }
  matrix.state = outcome.state;
  matrix.reason = outcome.reason;
  analysis::judge_matrix(matrix);
  return matrix;
}

}  // namespace crosstalk::controller
