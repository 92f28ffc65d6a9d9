#include "gen/cli/nccl_tests_programs.h"

#include <algorithm>
#include <filesystem>

#include "gen/cli/common.h"

namespace crosstalk::cli {
namespace {

std::optional<std::string> first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = from_environment(name)) {
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<std::string>> own_command_line(std::vector<std::string> words) {
  const std::string name = words.empty() ? "" : std::filesystem::path(words.front()).filename();
  if (!name.ends_with("_perf") && !name.ends_with("_perf_mpi")) {
    return words;
  }
  if (first_variable({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}).value_or("0") != "0") {
    return std::nullopt;
  }
  const auto has_flag = [&](std::string_view prefix) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return word.starts_with(prefix); });
  };
  std::vector<std::string> own{"crosstalk", "sweep", "--collective", name};
  // Slurm writes a count such as "8(x2)".
  if (const auto count = first_variable(
          {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"})) {
    own.insert(own.end(), {"--processes", count->substr(0, count->find_first_of("(,"))});
  }
  if (from_environment("SLURM_JOB_NODELIST") && !has_flag("--launch") && !has_flag("--key-file") &&
      !from_environment("CROSSTALK_KEY_FILE")) {
    own.insert(own.end(), {"--launch", "slurm"});
    if (const auto nodes = from_environment("SLURM_STEP_NODELIST"); nodes && !has_flag("--host")) {
      own.insert(own.end(), {"--hosts", *nodes});
    }
  }
  own.insert(own.end(), words.begin() + 1, words.end());
  return own;
}

}  // namespace crosstalk::cli
