#include "gen/launch/launchers.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/bundle.h"
#include "core/util/text.h"
#include "core/util/units.h"
#include "gen/launch/parent_watchdog.h"

namespace crosstalk::launch {
namespace {

constexpr std::size_t kLastLinesKept = 2;

// The agent exits with this after it has refused its flags and printed why.
constexpr std::int64_t kAgentRefused = 2;

void remember_line(std::string_view text, std::vector<std::string>& last_lines) {
  if (!text.empty()) {
    last_lines.push_back(printable(text.substr(text.starts_with("error: ") ? 7 : 0)));
  }
  if (last_lines.size() > kLastLinesKept) {
    last_lines.erase(last_lines.begin());
  }
}

}  // namespace

// The script's arguments are the program, a fallback program, and the flags. srun does not say
// which of its tasks has ended, so the script prints the exit status.
std::vector<std::string> agent_command(const LaunchOptions& options, std::string_view prelude,
                                       const std::vector<std::string>& flags) {
  const std::string script =
      fmt::format(R"(program=$1; [ -x "$1" ] || program=$2; shift 2; {}"$program" agent "$@"; )"
                  R"(status=$?; echo "AgentExit=$status" >&2; exit $status)",
                  prelude);
  std::vector<std::string> words{"sh",
                                 "-c",
                                 script,
                                 "sh",
                                 options.program.value_or(own_program()),
                                 options.program.value_or("crosstalk"),
                                 "--tethered"};
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), options.flags.begin(), options.flags.end());
  return words;
}

std::string field_of(std::string_view line, std::string_view key) {
  for (const std::string_view word : split(line, ' ')) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) {
      return std::string(word.substr(key.size() + 1));
    }
  }
  return {};
}

void PendingAgents::wait_for(std::size_t host, Nanos limit) {
  agents_[host] = {Clock::now() + limit, limit};
}

std::size_t PendingAgents::waiting() const {
  return agents_.size() - std::ranges::count(agents_, kNever, &Agent::deadline);
}

std::vector<Children::Line> PendingAgents::read_output() {
  const Time now = Clock::now();
  for (std::size_t host = 0; host < agents_.size(); ++host) {
    if (agents_[host].deadline <= now) {
      handle_line(host, "it was not ready within " + format_duration(agents_[host].limit));
      record_failure(host);
    }
  }
  return context_.children.read_lines(100ms);
}

void PendingAgents::handle_line(std::size_t host, std::string_view text) {
  if (const auto status = parse_integer(field_of(text, "AgentExit"))) {
    record_failure(host,
                   status == kAgentRefused ? "fix that on the host, or change --agent-flags" : "");
  } else if (text == kReadyLine) {
    stop_waiting(host);
  } else {
    remember_line(text, agents_[host].last_lines);
  }
}

void PendingAgents::remember_launcher_line(std::string_view text) {
  remember_line(text, launcher_lines_);
}

void PendingAgents::record_failure(std::size_t host, std::string_view advice) {
  Agent& agent = agents_[host];
  if (std::exchange(agent.deadline, kNever) == kNever) {
    return;
  }
  const std::string output =
      join(agent.last_lines.empty() ? launcher_lines_ : agent.last_lines, " ");
  context_.access.failures[context_.hosts[host].name] = {
      "no agent could be launched: " + (output.empty() ? "the launcher printed no reason" : output),
      advice.empty() ? advice_ : std::string(advice)};
}

}  // namespace crosstalk::launch
