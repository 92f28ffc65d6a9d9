#pragma once

#include <memory>
#include <ostream>

#include "analysis/store/run.h"
#include "analysis/studies/accept/acceptance.h"
#include "gen/cli/commands.h"
#include "gen/commands/run_folder.h"
#include "gen/controller/live_metrics.h"
#include "gen/launch/launch.h"
#include "gen/protocol/key.h"
#include "gen/scenario/scenario.h"

// What several commands do alike.

namespace crosstalk::cli {

protocol::Key load_key(const std::optional<std::string>& flag);

// Standing agents and their key; or agents that are launched, and last as long as this.
class AgentAccess {
 public:
  AgentAccess(const AgentAccessFlags& flags, std::span<const Host> hosts);

  const protocol::Access& access() const { return launched_ ? launched_->access() : standing_; }

 private:
  protocol::Access standing_;
  std::unique_ptr<launch::LaunchedAgents> launched_;
};

std::optional<scenario::HostSource> host_source(const AgentAccessFlags& flags);
std::string listed_switches();
scenario::Input input_of(const std::string& path, std::vector<std::string> overrides,
                         const AgentAccessFlags& agent_access);

std::vector<NamedText> read_attachments(const RecordFlags& flags);
// None unless they were asked for.
std::unique_ptr<controller::LiveMetrics> serve_metrics(const RecordFlags& flags);

analysis::Acceptance read_acceptance(const std::string& path);

// Throws if it exists, so that nothing is measured for a file that cannot be written.
void require_new(const std::optional<std::string>& path);
// If there is a path; "-" is standard output.
void write_file(const std::optional<std::string>& path,
                const std::function<void(std::ostream&)>& write);

void tell_where(const controller::RunFolder& folder);

ExitStatus status_of(analysis::RunState state, analysis::Verdict verdict);

// To standard output if there is no path.
ExitStatus write_out(const std::optional<std::string>& path, std::string_view text,
                     unsigned permissions, std::string_view next_step);

}  // namespace crosstalk::cli
