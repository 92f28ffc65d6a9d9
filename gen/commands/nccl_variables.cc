#include "gen/commands/nccl_variables.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

// Returns false unless the text is NCCL_NAME=VALUE.
bool add_variable(std::string_view text, FlagValues& values) {
  const std::size_t equals = text.find('=');
  if (!text.starts_with("NCCL_") || equals == std::string_view::npos ||
      text.find_first_of(" \t") < equals) {
    return false;
  }
  values.emplace(text.substr(0, equals), trim(text.substr(equals + 1)));
  return true;
}

void read_configuration(const std::string& path, NcclVariables& variables) {
  if (::access(path.c_str(), R_OK) != 0) {
    return;
  }
  variables.notes.push_back(fmt::format("Reading {} on the controller", path));
  const std::string text = read_text_file(path, "NCCL configuration");
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    if (!add_variable(line, variables.values) && !trim(line).starts_with('#') &&
        line.find("NCCL_") != std::string_view::npos) {
      variables.notes.push_back(fmt::format(
          "Line {} has no effect, in NCCL too: write NAME=VALUE with no spaces or export", number));
    }
  }
}

}  // namespace

NcclVariables read_nccl_variables() {
  NcclVariables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    add_variable(*entry, variables.values);
  }
  const char* home = std::getenv("HOME");
  if (const std::string named = variables.values["NCCL_CONF_FILE"]; !named.empty()) {
    if (::access(named.c_str(), R_OK) != 0) {
      variables.notes.push_back(
          fmt::format("NCCL_CONF_FILE={} cannot be read, and is skipped", named));
    }
    read_configuration(named, variables);
  } else if (home != nullptr) {
    read_configuration(std::string(home) + "/.nccl.conf", variables);
  }
  read_configuration("/etc/nccl.conf", variables);
  std::erase_if(variables.values, [](const auto& each) {
    return each.second.empty() || each.first == "NCCL_CONF_FILE";
  });
  return variables;
}

}  // namespace crosstalk::scenario
