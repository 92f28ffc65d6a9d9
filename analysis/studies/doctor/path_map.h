#pragma once

#include <map>

#include "analysis/fabric/uplinks.h"

// What `crosstalk paths` found.

namespace crosstalk::analysis {

struct TracedRoute {
  Rank from;
  Rank to;
  std::map<std::uint16_t, std::uint32_t> spines_by_port;
};

struct PathMap {
  Plan plan;
  std::vector<TracedRoute> routes;
  std::vector<std::vector<RoceFlow>> flows;  // By round, if there was a scenario.

  // The leaves are known, and so are the paths between any that are joined.
  bool is_complete() const;
};

// In the order in which people count.
std::vector<std::string> spine_names(const Topology& topology);
std::string path_map_to_text(const PathMap& map);

}  // namespace crosstalk::analysis
