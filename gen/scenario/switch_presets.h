#pragma once

#include <span>
#include <string_view>

// The files in presets/switches, which the build embeds.

namespace crosstalk::embedded {

struct File {
  std::string_view name;  // Without its folder and extension.
  std::string_view text;
};

std::span<const File> switch_presets();

}  // namespace crosstalk::embedded
