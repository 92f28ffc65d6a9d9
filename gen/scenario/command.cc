#include "gen/scenario/command.h"

#include <algorithm>
#include <cctype>

#include "core/util/text.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::scenario {
namespace {

std::string shell_quote(const std::string& word) {
  const auto is_safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) {
    return word;
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string(R"('\'')") : std::string{letter};
  }
  return quoted + "'";
}

}  // namespace

std::string shell_command(std::span<const std::string> words) {
  std::vector<std::string> quoted;
  std::ranges::transform(words, std::back_inserter(quoted), shell_quote);
  return join(quoted, " ");
}

std::vector<std::string> host_flag(const std::optional<HostSource>& source) {
  if (!source) {
    return {};
  }
  if (source->group) {
    return {"--hostfile", source->value, "--host-group", *source->group};
  }
  return {source->is_file ? "--hostfile" : "--hosts", source->value};
}

std::string command_for(std::string_view subcommand, const Input& input) {
  std::vector<std::string> words{"crosstalk", std::string(subcommand), input.path};
  // `--set hosts=` takes precedence over the environment, but not over --hosts. In that case,
  // turning the environment's hosts into a flag would change the run.
  const bool sets_hosts = std::ranges::any_of(
      input.overrides, [](const std::string& each) { return each.starts_with("hosts="); });
  if (input.hosts && (!sets_hosts || input.hosts->origin.starts_with("--"))) {
    std::ranges::move(host_flag(input.hosts), std::back_inserter(words));
  }
  for (const std::string& assignment : input.overrides) {
    words.insert(words.end(), {"--set", redact_override(assignment)});
  }
  return shell_command(words);
}

}  // namespace crosstalk::scenario
