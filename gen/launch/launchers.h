#pragma once

#include <span>

#include "core/plan/host.h"
#include "gen/launch/children.h"
#include "gen/launch/launch_options.h"
#include "gen/protocol/access.h"

// The ways of starting agents, and what they share.

namespace crosstalk::launch {

struct LaunchContext {
  const LaunchOptions& options;
  std::span<const Host> hosts;
  const std::string& key;
  Children& children;
  protocol::Access& access;  // It receives each host's address, or why it has no agent.
};

// Both return when every agent is ready or has failed. The first is for Slurm, and the second for
// ssh and kubectl.
void launch_in_allocation(const LaunchContext& context);
void launch_one_by_one(const LaunchContext& context);

// The command that runs an agent on a host. It runs the shell code `prelude` first, which may set
// $program.
std::vector<std::string> agent_command(const LaunchOptions& options, std::string_view prelude,
                                       const std::vector<std::string>& flags);

// Returns the value of `key` in a line of the form "Key=value Other=value".
std::string field_of(std::string_view line, std::string_view key);

// Follows what is printed for each host, until its agent is ready or has failed.
class PendingAgents {
 public:
  static constexpr Nanos kStartLimit = 60s;

  // `advice` is the remedy for a failure that is not the agent's own.
  PendingAgents(const LaunchContext& context, std::string advice)
      : context_(context), advice_(std::move(advice)), agents_(context.hosts.size()) {}

  void wait_for(std::size_t host, Nanos limit = kStartLimit);
  void stop_waiting(std::size_t host) { agents_[host].deadline = kNever; }
  bool is_waiting(std::size_t host) const { return agents_[host].deadline != kNever; }
  std::size_t waiting() const;

  // Returns what the children have printed, and records the agents that are late.
  std::vector<Children::Line> read_output();
  void handle_line(std::size_t host, std::string_view text);
  // Keeps a line that concerns no single host, to explain a failure that has no other reason.
  void remember_launcher_line(std::string_view text);
  // Does nothing unless the host is being waited for.
  void record_failure(std::size_t host, std::string_view advice = {});

 private:
  struct Agent {
    Time deadline = kNever;
    Nanos limit{};
    std::vector<std::string> last_lines;
  };

  const LaunchContext& context_;
  std::string advice_;
  std::vector<Agent> agents_;
  std::vector<std::string> launcher_lines_;
};

}  // namespace crosstalk::launch
