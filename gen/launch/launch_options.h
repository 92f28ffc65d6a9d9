#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/util/enum_names.h"

// How `--launch` is to start the agents.

namespace crosstalk::launch {

CROSSTALK_NAMED_ENUM(Launcher, ssh, slurm, kubectl)

struct LaunchOptions {
  Launcher launcher = Launcher::ssh;
  // The agent's program. By default it is this program's own path where a host has that file too,
  // and otherwise `crosstalk`.
  std::optional<std::string> program;
  std::vector<std::string> flags;  // Extra flags for every agent.
  bool copy = false;          // The program is the bundle, which is sent to hosts that lack it.
  std::string pod_namespace;  // If it is empty, kubectl's own default applies.
};

}  // namespace crosstalk::launch
