#pragma once

#include "analysis/studies/matrix/matrix.h"
#include "gen/commands/matrix/settings.h"
#include "gen/commands/run_folder.h"
#include "gen/protocol/access.h"

// `crosstalk matrix`: runs the rounds of its settings in turn, and changes the fabric between them.
//
// Each round is stored as a run of its own, such as cell-02/round-3. At the end, a setting's rounds
// are joined into one ordinary run in cell-02. They are then removed, unless some are missing, in
// which case a resumed matrix continues from them.

namespace crosstalk::controller {

struct MatrixOptions {
  std::vector<MatrixSetting> settings;
  std::optional<std::string> restore;
  Nanos command_timeout = 600s;
  double margin = analysis::kDefaultMargin;
};

// This throws only before it has run any command or sent any load.
analysis::Matrix run_matrix(const MatrixOptions& options, const protocol::Access& access,
                            RunFolder& folder);

}  // namespace crosstalk::controller
