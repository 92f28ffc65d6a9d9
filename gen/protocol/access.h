#pragma once

#include <map>
#include <string>

#include "core/util/error.h"
#include "gen/protocol/key.h"

namespace crosstalk::protocol {

// How a command gets in touch with agents.
struct Access {
  Key key{};
  // These two are of agents that it launched, by host: where ssh or Slurm has each, and why one
  // did not start.
  std::map<std::string, std::string> addresses;
  std::map<std::string, Problem> failures;
};

}  // namespace crosstalk::protocol
