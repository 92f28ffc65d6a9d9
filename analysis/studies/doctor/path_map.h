#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/fabric/uplinks.h"

// The results of `crosstalk paths`, and their text: the leaf that each NIC is on, the spine that
// each UDP source port leads to and, with a scenario, where its flows would collide.

namespace crosstalk::analysis {

struct TracedRoute {
  Rank from;
  Rank to;
  std::map<std::uint16_t, std::uint32_t>
      spines_by_port;  // Maps a UDP source port to a spine's index.
};

struct PathMap {
  Plan plan;
  std::vector<TracedRoute> routes;
  std::vector<std::vector<RoceFlow>> flows;  // The flows of each round. Empty without a scenario.

  // Whether the leaves are known, and also the paths between all leaves that are connected.
  bool is_complete() const;
};

// Sorted in natural order, so that spine2 comes before spine10.
std::vector<std::string> spine_names(const Topology& topology);
std::string path_map_to_text(const PathMap& map);

}  // namespace crosstalk::analysis
