#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/matrix/matrix.h"
#include "gen/scenario/scenario.h"

// Turns the flags of `crosstalk matrix` into its settings: every combination of a fabric and a
// value of each varied key.

namespace crosstalk::controller {

struct MatrixSetting {
  std::string name;
  std::optional<NamedText> fabric;  // Its name, and the command that applies it.
  std::vector<NamedText> set;       // The varied keys, with their values.
  scenario::Input input;            // Its overrides include those.
  Plan plan;

  analysis::MatrixCell empty_cell() const {
    return {name, fabric ? std::optional(fabric->name) : std::nullopt, set};
  }
};

// `varied` holds each KEY=A,B, and `fabrics` each NAME=COMMAND. The settings of one fabric are
// consecutive, and the last key changes fastest. Throws if any scenario is invalid.
std::vector<MatrixSetting> matrix_settings(const scenario::Input& input,
                                           std::span<const std::string> varied,
                                           std::span<const std::string> fabrics);

// Every host of any setting, once.
std::vector<Host> hosts_of(std::span<const MatrixSetting> settings);

// One round of one setting.
struct MatrixStep {
  std::size_t setting = 0;
  std::uint32_t round = 0;
};

// Each round runs every setting. Every other round goes backwards, so that a steady drift favours
// no setting, and the fabric need not change between two rounds.
std::vector<MatrixStep> interleaved_steps(std::span<const MatrixSetting> settings);

// Says how long the steps will take.
std::string matrix_forecast(std::span<const MatrixSetting> settings,
                            std::span<const MatrixStep> steps);

}  // namespace crosstalk::controller
