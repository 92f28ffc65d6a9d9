#pragma once

#include <functional>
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

// Helpers that several commands share: reaching the agents, reading the inputs that flags and
// environment variables name, writing results, and choosing the exit status.

namespace crosstalk::cli {

// Returns nothing if the variable is unset or empty.
std::optional<std::string> from_environment(const char* name);

// Reads the file named by --key-file, or else by CROSSTALK_KEY_FILE.
protocol::Key load_key(const std::optional<std::string>& flag);

// Gives access to the agents. With --launch, it starts them, and stops them when it is destroyed.
// Otherwise it loads the key of agents that are already running.
class AgentAccess {
 public:
  AgentAccess(const AgentAccessFlags& flags, std::span<const Host> hosts);

  const protocol::Access& access() const {
    return launched_ ? launched_->access() : running_agents_;
  }

 private:
  protocol::Access running_agents_;
  std::unique_ptr<launch::LaunchedAgents> launched_;
};

// The first that is set of --selector, --hosts, --hostfile, the Slurm allocation and
// CROSSTALK_HOSTS.
std::optional<scenario::HostSource> host_source(const AgentAccessFlags& flags);
// The value of CROSSTALK_SWITCHES.
std::string listed_switches();
scenario::Input input_of(const std::string& path, std::vector<std::string> overrides,
                         const AgentAccessFlags& agent_access);

std::vector<NamedText> read_attachments(const RecordFlags& flags);
// Returns null unless --metrics was given.
std::unique_ptr<controller::LiveMetrics> serve_metrics(const RecordFlags& flags);

analysis::Acceptance read_acceptance(const std::string& path);

// An empty `resume` means the folder given to --out.
controller::RunFolder folder_to_resume(const std::string& resume,
                                       const std::optional<std::string>& out,
                                       const controller::Resumable& kind);
// The value of --margin, or its default.
double margin_of(const std::optional<std::string>& flag);

// Throws if the file exists or cannot be created. Call it before measuring, so that no work is
// lost.
void require_new_file(const std::optional<std::string>& path);
// Does nothing if there is no path. The path "-" means standard output.
void write_if_requested(const std::optional<std::string>& path,
                        const std::function<void(std::ostream&)>& write);

void print_results_location(const controller::RunFolder& folder);

// Runs `save`, and returns `status`. Load has been sent by now, so if `save` throws, this prints
// the error and returns `broken` instead of letting it count as a refusal.
ExitStatus save_results(ExitStatus status, const std::function<void()>& save);

ExitStatus status_of(analysis::RunState state, analysis::Verdict verdict);

// Writes `text` to a new file and prints `next_step`. Without a path, or with "-", it writes `text`
// to standard output.
ExitStatus write_file_or_stdout(const std::optional<std::string>& path, std::string_view text,
                                unsigned permissions, std::string_view next_step);

}  // namespace crosstalk::cli
