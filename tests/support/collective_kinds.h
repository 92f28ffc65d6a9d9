#pragma once

#include <string>
#include <vector>

#include "core/algorithms/algorithms.h"

namespace crosstalk::test {

// Every operation of every algorithm, without a size.
inline const std::vector<CollectiveSpec> kCollectives = [] {
  std::vector<CollectiveSpec> specs;
  for (const collectives::Algorithm& algorithm : collectives::algorithms()) {
    for (const Op op : algorithm.ops) {
      specs.push_back({.channels = round_up(CollectiveSpec{}.channels, algorithm.channel_groups),
                       .op = op,
                       .algorithm = std::string(algorithm.name)});
    }
  }
  return specs;
}();

inline std::string label_of(const CollectiveSpec& spec) {
  return spec.algorithm + "_" + std::string(name_of(spec.op));
}

}  // namespace crosstalk::test
