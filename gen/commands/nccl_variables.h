#pragma once

#include <vector>

#include "gen/commands/flags.h"

// Collects the NCCL_* variables as NCCL does: from the environment, then from $NCCL_CONF_FILE or
// ~/.nccl.conf, and then from /etc/nccl.conf. The first value of each counts.

namespace crosstalk::scenario {

struct NcclVariables {
  FlagValues values;
  std::vector<std::string>
      notes;  // Which files were read, and which of their lines have no effect.
};

NcclVariables read_nccl_variables();

}  // namespace crosstalk::scenario
