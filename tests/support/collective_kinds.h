#pragma once

#include <string>
#include <vector>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/operations.h"

// Lists the collectives in the algorithm table, so that tests cover a new algorithm without edits.

namespace crosstalk::test {

// One spec for every operation of every algorithm. The size is left at zero.
inline std::vector<CollectiveSpec> all_collectives() {
  std::vector<CollectiveSpec> specs;
  for (const collectives::Algorithm& algorithm : collectives::algorithms()) {
    for (const Op op : algorithm.ops) {
      specs.push_back({.channels = round_up(CollectiveSpec{}.channels, algorithm.channel_groups),
                       .op = op,
                       .algorithm = std::string(algorithm.name)});
    }
  }
  return specs;
}

// Each of those with every protocol that NCCL has for it.
inline std::vector<CollectiveSpec> all_collectives_and_protocols() {
  std::vector<CollectiveSpec> specs;
  for (CollectiveSpec spec : all_collectives()) {
    for (const Protocol protocol : {Protocol::simple, Protocol::ll, Protocol::ll128}) {
      spec.protocol = protocol;
      if (protocol != Protocol::ll128 || !is_pairwise(spec.op)) {
        specs.push_back(spec);
      }
    }
  }
  return specs;
}

inline std::string label_of(const CollectiveSpec& spec) {
  return spec.algorithm + "_" + std::string(name_of(spec.op)) + "_" +
         std::string(name_of(spec.protocol));
}

}  // namespace crosstalk::test
