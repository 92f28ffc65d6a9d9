#pragma once

#include <map>
#include <string>

#include "core/error.h"
#include "gen/control/key.h"

namespace crosstalk::controller {

// How a command gets in touch with agents.
struct Access {
  control::Key key{};
  // These two are of agents that it launched, by host: where ssh or Slurm has each, and why one
  // did not start.
  std::map<std::string, std::string> addresses;
  std::map<std::string, Problem> failures;
};

}  // namespace crosstalk::controller
