#include "core/plan/topology.h"

#include <algorithm>
#include <iterator>

namespace crosstalk {

std::vector<std::uint32_t> Topology::spines_between(std::uint32_t from, std::uint32_t to) const {
  if (only_uplinks) {
    return leaves.at(from).spines;
  }
  std::vector<std::uint32_t> shared;
  std::ranges::set_intersection(leaves.at(from).spines, leaves.at(to).spines,
                                std::back_inserter(shared));
  return shared;
}

bool Topology::has_multiple_planes() const {
  return std::ranges::any_of(leaves,
                             [&](const Leaf& leaf) { return leaf.plane != leaves.front().plane; });
}

}  // namespace crosstalk
