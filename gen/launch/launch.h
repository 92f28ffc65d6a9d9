#pragma once

#include <optional>
#include <thread>

#include "core/plan/plan.h"
#include "gen/launch/children.h"
#include "gen/protocol/access.h"

// `--launch`: starts an agent on each host through ssh or Slurm, and ends them with the command.

namespace crosstalk::launch {

enum class Launcher : std::uint8_t { ssh, slurm };

struct LaunchOptions {
  Launcher launcher = Launcher::ssh;
  // The agent's program. By default it is this program's own path where a host has that file too,
  // and otherwise `crosstalk`.
  std::optional<std::string> program;
  std::vector<std::string> flags;  // Extra flags for every agent.
};

// Keeps an agent running on each host, with a new key, until this object is destroyed.
class LaunchedAgents : NonMovable {
 public:
  // Returns when every agent is ready or has failed.
  LaunchedAgents(const LaunchOptions& options, std::span<const Host> hosts);

  const protocol::Access& access() const { return access_; }

 private:
  protocol::Access access_;
  Children children_;
  std::jthread output_reader_;  // Declared last, so that it is joined first.
};

}  // namespace crosstalk::launch
