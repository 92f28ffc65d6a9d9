#pragma once

#include <thread>

#include "core/plan/plan.h"
#include "gen/launch/children.h"
#include "gen/launch/launch_options.h"
#include "gen/protocol/access.h"

// `--launch`: starts an agent on each host through ssh, Slurm or kubectl, and ends them with the
// command.

namespace crosstalk::launch {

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
