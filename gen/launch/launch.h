#pragma once

#include <optional>
#include <thread>

#include "core/plan/plan.h"
#include "gen/launch/children.h"
#include "gen/protocol/access.h"

namespace crosstalk::launch {

enum class Launcher : std::uint8_t { ssh, slurm };

struct LaunchOptions {
  Launcher launcher = Launcher::ssh;
  // Unset: this program's own path where a host has it too, and otherwise `crosstalk`.
  std::optional<std::string> program;
  std::vector<std::string> flags;  // Of each agent.
};

// An agent on each host, with a new key, for as long as this lives.
class LaunchedAgents : NonMovable {
 public:
  // Returns when each is ready or has failed.
  LaunchedAgents(const LaunchOptions& options, std::span<const Host> hosts);

  const protocol::Access& access() const { return access_; }

 private:
  protocol::Access access_;
  Children children_;
  std::jthread keeper_;  // Last, so that it ends first.
};

}  // namespace crosstalk::launch
